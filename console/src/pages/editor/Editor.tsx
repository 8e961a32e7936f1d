import "./editor.css";

import { redo, redoDepth, undo, undoDepth } from "@codemirror/commands";
import { Badge, Button, Group, Text, UnstyledButton } from "@mantine/core";
import { useDebouncedValue, useWindowEvent } from "@mantine/hooks";
import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { CircleCheck, CircleX, Lock, Play, Redo2, Save, Undo2 } from "lucide-react";
import { useEffect, useMemo, useRef, useState } from "react";
import { Link, type Location, useBlocker, useLocation, useNavigate } from "react-router";
import { api, bodyOf, type Shapes } from "@/api/client";
import { flowsQuery, queries, useMay, versionQuery } from "@/api/queries";
import { address, flowAddress, useAddress } from "@/ui/address";
import { Empty, Loaded, Refusal } from "@/ui/Loaded";
import { Notice, Page } from "@/ui/Page";
import { StartDialog } from "../flows/StartDialog";
import { Canvas } from "./Canvas";
import { Draft } from "./draft";
import { useMistakes } from "./mistakes";
import { named, useSaving } from "./Saving";
import { type Edit, FlowSettings, StepSettings } from "./Settings";
import { useText } from "./text";
import { markFaults, replaceText, showLine, useYamlText } from "./useYamlText";

const NEW_FLOW = "name: new-flow\nsteps: {}\n";
const CHECK_AFTER_MS = 350;

/** Marks the changes of address that a save makes, which go on with the same draft. */
type Kept = { draft: string } | null;
const draftAt = ({ key, state }: Location) => (state as Kept)?.draft ?? key;

// Signing in again, here or in another tab, takes down the page, and an unsaved draft must come back with it.
const UNSAVED = new Map<string, { source: string; flow?: Shapes["Flow"] }>();

export default function Editor() {
  const id = draftAt(useLocation());
  return <Opening key={id} id={id} />;
}

function Opening({ id }: { id: string }) {
  const [t, here, mayEdit] = [useText(), useAddress(), useMay("admin")];
  const [{ name, version, revision, unsaved }] = useState({
    name: here.get("flow"),
    version: here.get("version"),
    revision: here.get("revision"),
    unsaved: UNSAVED.get(id),
  });
  // Read once, and never from the cache. From then on the draft does not depend on what becomes of the flow.
  const opened = useQuery({
    queryKey: ["flow to edit", id],
    queryFn: async () => {
      const flow = await bodyOf(api.GET("/api/flows/{name}", { params: { path: { name: name ?? "" } } }));
      const older = version && (await queries.fetchQuery({ ...versionQuery(version, revision), staleTime: 0 }));
      return { flow, source: (older || flow).source };
    },
    gcTime: 0,
    enabled: ({ state }) => mayEdit && !!name && !unsaved && !state.data,
  });
  const refused = (title: string) => (
    <Page title={t.editor}>
      <Empty icon={Lock} title={title}>
        {name && (
          <Button component={Link} to={flowAddress(name)} variant="default">
            {t.toFlow}
          </Button>
        )}
      </Empty>
    </Page>
  );
  if (!mayEdit) return refused(t.notAdmin);
  if (unsaved) return <Editing id={id} first={unsaved.source} opened={unsaved.flow} />;
  if (!name) return <Editing id={id} first={NEW_FLOW} />;
  return (
    <Loaded query={opened}>
      {({ flow, source }) =>
        source && flow.editable ? <Editing id={id} first={source} opened={flow} /> : refused(t.readOnly)
      }
    </Loaded>
  );
}

function Editing({ id, first, opened }: { id: string; first: string; opened?: Shapes["Flow"] }) {
  const [t, navigate, mistakes] = [useText(), useNavigate(), useMistakes()];
  const [flow, setFlow] = useState(opened);
  const [opening] = useState(() => named(first, flow?.name));
  const { source, view, attach } = useYamlText(opening);
  const saved = useMemo(() => named(flow?.source ?? NEW_FLOW, flow?.name), [flow]);
  const isDirty = source !== saved || mistakes.all.length > 0;
  const parsed = useMemo(() => new Draft(source), [source]);
  const readable = useRef(parsed.isReadable ? parsed : new Draft(""));
  if (parsed.isReadable) readable.current = parsed;
  const draft = readable.current;
  const steps = useMemo(() => draft.steps(), [draft]);
  // A renamed step keeps its form, and so the focus.
  const [selected, setSelected] = useState<{ name?: string; form: number }>({ form: 0 });
  const [isStarting, setStarting] = useState(false);

  const edit: Edit = (change, isTyping = false) => {
    const next = new Draft(view.state.doc.toString());
    if (!next.isReadable) return;
    change(next);
    replaceText(view, String(next), isTyping);
  };
  const select = (name?: string) => {
    setSelected({ name, form: selected.form + 1 });
    const line = steps.find((step) => step.name === name)?.firstLine;
    if (line) showLine(view, line);
  };

  const [settled] = useDebouncedValue(source, CHECK_AFTER_MS);
  const check = useQuery({
    queryKey: ["check", settled],
    queryFn: ({ signal }) => bodyOf(api.POST("/api/flow-checks", { body: { source: settled }, signal })),
    placeholderData: keepPreviousData,
    gcTime: 0,
  });
  const isChecked = settled === source && !!check.data && !check.isPlaceholderData;
  useEffect(() => {
    if (isChecked) markFaults(view, check.data?.faults ?? []);
  }, [view, isChecked, check.data]);

  const saving = useSaving({
    flow,
    read: () => view.state.doc.toString(),
    write(text) {
      replaceText(view, text, false);
      mistakes.forgetAll();
    },
    onBase(base) {
      setFlow(base);
      void navigate(address("/editor", { flow: base.name }), { replace: true, state: { draft: id } satisfies Kept });
    },
  });
  const isSound = !mistakes.all.length && !(isChecked && !check.data?.ok);
  useLeaveGuard(id, isDirty, t.leave);
  useEffect(() => void (isDirty ? UNSAVED.set(id, { source, flow }) : UNSAVED.delete(id)), [id, isDirty, source, flow]);

  const name = draft.text(["name"]);
  const isTaken = useQuery(flowsQuery).data?.some((each) => each.name === name && each.editable) && name !== flow?.name;
  const step = steps.find((each) => each.name === selected.name);
  return (
    <Page
      title={flow?.name ?? t.newFlow}
      trail={[{ to: "/flows", label: t.flows }, ...(flow ? [{ to: flowAddress(flow.name), label: flow.name }] : [])]}
      badge={
        isDirty && (
          <Badge variant="default" tt="none" fw={500}>
            {t.unsaved}
          </Badge>
        )
      }
      actions={
        <>
          <Button
            variant="default"
            px="sm"
            aria-label={t.undo}
            title={t.undo}
            disabled={!undoDepth(view.state)}
            onClick={() => undo(view)}
          >
            <Undo2 />
          </Button>
          <Button
            variant="default"
            px="sm"
            aria-label={t.redo}
            title={t.redo}
            disabled={!redoDepth(view.state)}
            onClick={() => redo(view)}
          >
            <Redo2 />
          </Button>
          <Button
            variant="default"
            leftSection={<Play />}
            disabled={!flow || isDirty}
            onClick={() => setStarting(true)}
          >
            {t.start}
          </Button>
          <Button
            leftSection={<Save />}
            disabled={!isDirty || !isSound}
            loading={saving.isPending}
            onClick={saving.save}
          >
            {t.save}
          </Button>
        </>
      }
    >
      {isTaken && isDirty && <Notice tone="waiting">{t.taken(name ?? "")}</Notice>}
      {saving.notice(isSound)}
      <div className="editor">
        <fieldset className="panel drawing" disabled={!parsed.isReadable}>
          <Canvas
            steps={steps}
            faults={check.data?.faults ?? []}
            selected={step?.name}
            isFrozen={!parsed.isReadable}
            onSelect={select}
            edit={edit}
          />
          <div className="settings">
            {step ? (
              <StepSettings
                key={selected.form}
                draft={draft}
                step={step}
                steps={steps}
                edit={edit}
                mistakes={mistakes}
                onRename={(to) => setSelected({ ...selected, name: to })}
                onClose={() => select()}
              />
            ) : (
              <FlowSettings draft={draft} edit={edit} mistakes={mistakes} />
            )}
          </div>
        </fieldset>
        <div className="panel writing">
          <div ref={attach} className="yaml" />
          <section className="faults" aria-label={t.faults} aria-live="polite" aria-busy={!isChecked}>
            <Refusal error={check.error} />
            {mistakes.all.map((mistake) => (
              <Group key={JSON.stringify([mistake.step, mistake.path])} gap={0} pr="sm" wrap="nowrap">
                <UnstyledButton className="fault" onClick={() => select(mistake.step)}>
                  <CircleX />
                  <span className="prose">{t.inError([mistake.step, mistake.label].filter(Boolean).join(": "))}</span>
                </UnstyledButton>
                <Button size="compact-xs" variant="default" flex="none" onClick={() => mistakes.forget(mistake)}>
                  {t.discard}
                </Button>
              </Group>
            ))}
            {check.data?.faults.map(({ line, message }, at) => (
              <UnstyledButton
                key={at}
                className="fault"
                onClick={() => {
                  showLine(view, line);
                  view.focus();
                }}
              >
                <CircleX /> <span className="faint nowrap">{t.line(line)}</span>{" "}
                <span className="prose">{message}</span>
              </UnstyledButton>
            ))}
            {check.data?.ok && !mistakes.all.length && (
              <Group gap={8} px="sm" py={6}>
                <CircleCheck color="var(--good)" />
                <Text size="sm">{isChecked ? t.noFaults : t.checking}</Text>
              </Group>
            )}
          </section>
        </div>
      </div>
      {saving.dialog}
      {isStarting && flow && <StartDialog name={flow.name} onClose={() => setStarting(false)} />}
    </Page>
  );
}

function useLeaveGuard(id: string, isDirty: boolean, question: string) {
  useWindowEvent("beforeunload", (event) => isDirty && event.preventDefault());
  const blocker = useBlocker(({ nextLocation }) => isDirty && draftAt(nextLocation) !== id);
  useEffect(() => {
    if (blocker.state !== "blocked") return;
    if (!confirm(question)) return blocker.reset();
    UNSAVED.delete(id);
    blocker.proceed();
  }, [id, blocker, question]);
}
