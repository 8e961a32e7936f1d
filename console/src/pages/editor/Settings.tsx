import { Button, Group, MultiSelect, Select, SimpleGrid, Stack, TextInput, Title } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { Trash2 } from "lucide-react";
import { type ReactNode, useState } from "react";
import { useWords } from "@/text/words";
import { CodeField } from "@/ui/forms";
import { type Property, propertiesOf } from "@/ui/SchemaFields";
import { CutOff, type Draft, type DraftStep, type Link, type Path } from "./draft";
import { kindsQuery } from "./kinds";
import type { Mistakes } from "./mistakes";
import { useText } from "./text";

/** Edits made while typing in one field are undone together. */
export type Edit = (change: (draft: Draft) => void, isTyping?: boolean) => void;
type Props = { draft: Draft; edit: Edit; mistakes: Mistakes };

/** Whether each is typed as text. The others are typed as YAML. */
const OPTIONS = {
  when: true,
  join: true,
  for_each: true,
  concurrency: false,
  collect: false,
  until: true,
  max_rounds: false,
  stage: true,
  attempts: false,
  backoff: false,
  timeout: false,
  default: false,
  set: false,
};
const ARGUMENTS_UP_FRONT = 2;

type FieldProps = Props & { path: Path; label: string; isText?: boolean; placeholder?: string; required?: boolean };

function Field({ draft, edit, mistakes, path, isText, ...shown }: FieldProps) {
  const t = useText();
  // While it is being typed in, it shows what was typed and not what the YAML makes of it.
  const [typing, setTyping] = useState<{ text?: string; before: Draft }>();
  const place = path[0] === "steps" ? { step: path[1], path: path.slice(2) } : { path };
  const mistake = mistakes.at(place);
  const takesText = isText && !draft.holdsCollection(path);
  const write = (text: string) => {
    const before = typing?.before ?? draft;
    try {
      edit((next) => (takesText ? next.setText(path, text) : next.setYaml(path, text)), true);
      mistakes.forget(place);
      setTyping({ text, before });
    } catch (error) {
      const { message } = error as Error;
      mistakes.note({
        ...place,
        label: shown.label,
        text,
        error: error instanceof CutOff ? t.cutOff(message) : message,
      });
      setTyping({ before });
      // The last of it that could be read is only the start of what is meant, so it must not stay in the YAML.
      if (draft.yaml(path) !== before.yaml(path)) edit((next) => next.copyFrom(before, path), true);
    }
  };
  const written = takesText ? (draft.text(path) ?? "") : draft.yaml(path);
  return (
    <CodeField
      {...shown}
      size="xs"
      minRows={1}
      maxRows={8}
      value={mistake?.text ?? typing?.text ?? written}
      error={mistake?.error}
      onText={write}
      onBlur={() => setTyping(undefined)}
    />
  );
}

function Fields({ title, children }: { title?: string; children: ReactNode }) {
  const grid = (
    <SimpleGrid cols={2} spacing="sm" verticalSpacing={6} pt={title ? 6 : 0}>
      {children}
    </SimpleGrid>
  );
  return title ? (
    <details className="folded">
      <summary>{title}</summary>
      {grid}
    </details>
  ) : (
    grid
  );
}

export function FlowSettings(props: Props) {
  const [t, words] = [useText(), useWords()];
  return (
    <Stack gap="xs" component="section" aria-label={t.flowSettings}>
      <Title order={2}>{t.flowSettings}</Title>
      <Fields>
        <Field {...props} path={["name"]} label={words.name} isText required />
        <Field {...props} path={["description"]} label={t.description} isText />
        <Field {...props} path={["input"]} label={t.inputs} placeholder="topic: {type: string}" />
        <Field {...props} path={["variables"]} label={t.variables} placeholder="total: 0" />
        <Field {...props} path={["schedule"]} label={t.schedule} isText placeholder="30 9 * * MON-FRI" />
      </Fields>
    </Stack>
  );
}

type StepProps = Props & { step: DraftStep; steps: DraftStep[]; onRename: (name: string) => void; onClose: () => void };

export function StepSettings({ step, steps, onRename, onClose, ...props }: StepProps) {
  const [t, words, kinds] = [useText(), useWords(), useQuery(kindsQuery).data ?? []];
  const { draft, edit, mistakes } = props;
  const [typedName, setTypedName] = useState<string>();
  const nameField = { step: step.name, path: [] };
  const misnamed = mistakes.at(nameField);
  const at = (...keys: string[]) => ["steps", step.name, ...keys];
  const others = steps.map((each) => each.name).filter((each) => each !== step.name);
  const typeName = (text: string) => {
    const error = text.trim() ? others.includes(text.trim()) && t.nameTaken : t.nameMissing;
    if (error) mistakes.note({ ...nameField, label: words.name, text, error });
    else mistakes.forget(nameField);
    setTypedName(error ? undefined : text);
  };
  const rename = () => {
    const name = typedName?.trim();
    setTypedName(undefined);
    if (!name || name === step.name) return;
    edit((next) => next.renameStep(step.name, name));
    mistakes.renameStep(step.name, name);
    onRename(name);
  };
  const links = (link: Link, label: string) => {
    const value = [...new Set(draft.linked(step.name, link))];
    return (
      <MultiSelect
        size="xs"
        label={label}
        searchable
        limit={100}
        data={[...new Set([...others, ...value])]}
        value={value}
        onChange={(names) => edit((next) => next.setLinks(step.name, link, names))}
      />
    );
  };
  // Arguments that are one template as a whole have no parts to show.
  const known = draft.text(at("with")) ? [] : propertiesOf(kinds.find((kind) => kind.name === step.use)?.arguments);
  // As when the step was opened, so that a field does not move while it is typed in.
  const [opened] = useState({ draft, name: step.name });
  const argument = ({ name: key, types, isRequired, default: preset }: Property) => (
    <Field
      key={key}
      {...props}
      path={at("with", key)}
      label={key}
      required={isRequired}
      placeholder={preset == null ? undefined : String(preset)}
      isText={types.includes("string") || key === "prompt"}
    />
  );
  const isUpFront = (each: Property, place: number) =>
    each.isRequired || place < ARGUMENTS_UP_FRONT || !!opened.draft.at(["steps", opened.name, "with", each.name]);
  const rest = known.filter((each, place) => !isUpFront(each, place));
  return (
    <Stack gap="xs" component="section" aria-label={t.stepSettings(step.name)}>
      <Group justify="space-between" wrap="nowrap">
        <Title order={2} className="clipped">
          {t.stepSettings(step.name)}
        </Title>
        <Group gap={6} wrap="nowrap">
          <Button size="compact-xs" variant="default" onClick={onClose}>
            {t.flowSettings}
          </Button>
          <Button
            size="compact-xs"
            variant="default"
            leftSection={<Trash2 />}
            onClick={() => {
              edit((next) => next.removeStep(step.name));
              mistakes.forgetStep(step.name);
            }}
          >
            {t.removeStep}
          </Button>
        </Group>
      </Group>
      <Fields>
        <TextInput
          size="xs"
          label={words.name}
          value={misnamed?.text ?? typedName ?? step.name}
          error={misnamed?.error}
          onChange={({ target }) => typeName(target.value)}
          onBlur={rename}
          onKeyDown={({ key, nativeEvent }) => key === "Enter" && !nativeEvent.isComposing && rename()}
        />
        <Select
          size="xs"
          label={t.kind}
          allowDeselect={false}
          data={[...new Set([...kinds.map((kind) => kind.name), step.use ?? ""])]}
          value={step.use}
          onChange={(kind) => edit((next) => next.setText(at("use"), kind ?? ""))}
        />
        {links("after", t.after)}
        {links("catch", t.catches)}
        {known.filter(isUpFront).map(argument)}
      </Fields>
      {!known.length && (
        <Field {...props} path={at("with")} label={t.arguments} placeholder={'greeting: "Hello, {{ input.name }}"'} />
      )}
      {rest.length > 0 && <Fields title={t.moreArguments}>{rest.map(argument)}</Fields>}
      <Fields title={t.options}>
        {Object.entries(OPTIONS).map(([key, isText]) => (
          <Field
            key={key}
            {...props}
            path={at(key)}
            label={`${t[key as keyof typeof OPTIONS]} (${key})`}
            isText={isText}
          />
        ))}
      </Fields>
    </Stack>
  );
}
