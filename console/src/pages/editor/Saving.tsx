// Saving a draft over the revision that it began from, and what is offered when that cannot be done.
import { Button, Group, Radio, Stack, Text } from "@mantine/core";
import { notifications } from "@mantine/notifications";
import { useState } from "react";
import { ApiError, api, bodyOf, type Shapes } from "@/api/client";
import { useAction } from "@/api/queries";
import { ActionDialog } from "@/ui/forms";
import { Notice } from "@/ui/Page";
import { Value } from "@/ui/Value";
import { Draft } from "./draft";
import { useText } from "./text";

type Flow = Shapes["Flow"];
type Clash = {
  message: string;
  /** The flow as it is now, if there still is one. */
  theirs?: Flow;
  /** The draft's name then. Under any other, the draft is not what was refused. */
  name: string;
  /** Whether the author has chosen to rename the flow. */
  isRename: boolean;
};

const MOST_RENAMES = 20;
const nameIn = (source: string) => new Draft(source).text(["name"]) ?? "";

function withSetting(source: string, key: string, text: string): string {
  const draft = new Draft(source);
  if ((draft.at([key]) ? draft.text([key]) : "") === text) return source;
  draft.setText([key], text);
  return String(draft);
}

/** A file's flow may take its name from the file, and a saved one has no file. */
export function named(source: string, name?: string): string {
  const text = source.replaceAll("\r\n", "\n");
  return name && new Draft(text).isReadable && !nameIn(text) ? withSetting(text, "name", name) : text;
}

/** Under whatever name it has now. */
async function latest(name: string, renames = MOST_RENAMES): Promise<Flow | undefined> {
  try {
    const flow = await bodyOf(api.GET("/api/flows/{name}", { params: { path: { name } } }));
    if (flow.renamedTo && renames) return latest(flow.renamedTo, renames - 1);
    return flow.editable ? flow : undefined;
  } catch (error) {
    if (error instanceof ApiError && error.status === 404) return undefined;
    throw error;
  }
}

type Editor = {
  /** What the draft began from, or was last saved as. */
  flow: Flow | undefined;
  read: () => string;
  write: (source: string) => void;
  onBase: (flow: Flow) => void;
};

export function useSaving({ flow, read, write, onBase }: Editor) {
  const t = useText();
  const [clash, setClash] = useState<Clash>();
  const [isNaming, setNaming] = useState(false);

  async function send(source: string, over: Flow | undefined) {
    const wanted = over?.name ?? nameIn(source);
    const isRename = wanted !== nameIn(source);
    const body = { source, base: over?.revision ?? null, renames: isRename ? wanted : null };
    const typed = read();
    try {
      const made = await bodyOf(api.POST("/api/flows", { body }));
      if (source !== typed && read() === typed) write(source);
      setClash(undefined);
      onBase(made);
      notifications.show({ color: "green", message: t.saved(made.version?.slice(0, 8) ?? "") });
    } catch (error) {
      if (!(error instanceof ApiError && error.status === 409)) throw error;
      const theirs = await latest(wanted);
      // A copy under a name that is taken needs another name, and other refusals leave nothing to choose.
      if (theirs?.revision === over?.revision || (isNaming && !over)) throw error;
      setClash({ message: error.message, theirs, name: nameIn(typed), isRename });
    }
  }

  const action = useAction(({ source, over }: { source: string; over?: Flow }) => send(source, over));
  const save = () => {
    const source = read();
    if (flow && nameIn(source) && nameIn(source) !== flow.name) setNaming(true);
    else action.mutate({ source, over: flow });
  };
  const keepMine = ({ theirs, isRename }: Clash) => {
    // If they have renamed the flow, the old name must not come back as a second flow with the same schedule.
    const source = theirs && !isRename ? withSetting(read(), "name", theirs.name) : read();
    action.mutate({ source, over: theirs });
  };
  const takeTheirs = (theirs: Flow) => {
    write(named(theirs.source ?? "", theirs.name));
    setClash(undefined);
    onBase(theirs);
  };
  const dialog = isNaming && flow && (
    <NameDialog
      flow={flow}
      name={nameIn(read())}
      rename={() => send(read(), flow)}
      copy={() => send(withSetting(read(), "schedule", ""), undefined)}
      onClose={() => setNaming(false)}
    />
  );
  const notice = (maySave: boolean) =>
    clash?.name === nameIn(read()) && (
      <ClashNotice {...clash} maySave={maySave} onMine={() => keepMine(clash)} onTheirs={takeTheirs} />
    );
  return { save, isPending: action.isPending, dialog, notice };
}

type ClashProps = Clash & { maySave: boolean; onMine: () => void; onTheirs: (theirs: Flow) => void };

function ClashNotice({ message, theirs, maySave, onMine, onTheirs }: ClashProps) {
  const t = useText();
  return (
    <Notice tone="bad" role="alert">
      <Stack gap="xs">
        <span className="prose">
          {message} {t.stillHere}
        </span>
        {theirs && (
          <details className="folded">
            <summary>{t.theirs}</summary>
            <Value value={theirs.source} />
          </details>
        )}
        <Group gap="xs">
          <Button size="xs" variant="default" disabled={!maySave} onClick={onMine}>
            {theirs ? t.keepMine : t.saveAsNew}
          </Button>
          {theirs && (
            <>
              <Text size="xs">{t.keepMineHint}</Text>
              <Button size="xs" variant="default" onClick={() => onTheirs(theirs)}>
                {t.takeTheirs}
              </Button>
              <Text size="xs">{t.takeTheirsHint}</Text>
            </>
          )}
        </Group>
      </Stack>
    </Notice>
  );
}

type NameProps = {
  flow: Flow;
  name: string;
  rename: () => Promise<void>;
  copy: () => Promise<void>;
  onClose: () => void;
};

function NameDialog({ flow, name, rename, copy, onClose }: NameProps) {
  const t = useText();
  const [how, setHow] = useState(flow.hasFile ? "copy" : "rename");
  return (
    <ActionDialog title={t.newName(name)} confirm={t.save} act={how === "copy" ? copy : rename} onClose={onClose}>
      <Radio.Group aria-label={t.newName(name)} value={how} onChange={setHow}>
        <Stack gap="sm">
          <Radio
            value="rename"
            label={t.rename(flow.name)}
            description={flow.hasFile ? t.renameFile : t.renameHint}
            disabled={flow.hasFile}
          />
          <Radio value="copy" label={t.copy} description={t.copyHint(flow.name)} />
        </Stack>
      </Radio.Group>
    </ActionDialog>
  );
}
