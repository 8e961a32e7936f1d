import { Button, Group, Modal, NumberInput, Stack, Textarea, type TextareaProps } from "@mantine/core";
import { type ReactNode, useState } from "react";
import { isRecord, parseJson } from "@/api/json";
import { useAction } from "@/api/queries";
import { pick } from "@/text/language";
import { useWords } from "@/text/words";
import { Refusal } from "./Loaded";

type DialogProps<Result> = {
  title: string;
  confirm: string;
  /** It gets the dialog's idempotency key. What it throws is shown in the dialog, which keeps what was typed. */
  act: (key: string) => Promise<Result>;
  onDone?: (result: Result) => void;
  onClose: () => void;
  danger?: boolean;
  /** After it has acted, for a caller that goes on to show the result. */
  staysOpen?: boolean;
  disabled?: boolean;
  children: ReactNode;
};

/** A form that asks the server for one thing. Render it only while it is open. */
export function ActionDialog<Result>({
  title,
  confirm,
  act,
  onDone,
  onClose,
  danger,
  staysOpen,
  disabled,
  children,
}: DialogProps<Result>) {
  const words = useWords();
  const [opener] = useState(document.activeElement as HTMLElement | null);
  const close = () => {
    onClose();
    setTimeout(() => opener?.focus());
  };
  const action = useAction((_, key) => act(key), {
    inForm: true,
    onDone(result) {
      if (!staysOpen) close();
      onDone?.(result);
    },
  });
  return (
    <Modal
      opened
      onClose={close}
      title={title}
      size="lg"
      closeOnClickOutside={false}
      closeButtonProps={{ "aria-label": words.close }}
      styles={{ title: { fontWeight: 600, fontSize: 16 } }}
    >
      <form
        onSubmit={(event) => {
          event.preventDefault();
          action.mutate();
        }}
      >
        <Stack>
          {children}
          <Refusal error={action.error} />
          <Group justify="flex-end" gap="xs">
            <Button variant="default" onClick={close}>
              {words.cancel}
            </Button>
            <Button type="submit" color={danger ? "red.9" : undefined} loading={action.isPending} disabled={disabled}>
              {confirm}
            </Button>
          </Group>
        </Stack>
      </form>
    </Modal>
  );
}

/** Throws an error that names the field. */
export function readJson(label: string, text: string): unknown {
  try {
    return parseJson(text);
  } catch (error) {
    throw new Error(`${label}: ${pick(["this is not valid JSON.", "不是有效的 JSON。"])} ${(error as Error).message}`);
  }
}

export function readObject(label: string, text: string): Record<string, unknown> {
  const value = text.trim() ? readJson(label, text) : {};
  if (isRecord(value)) return value;
  throw new Error(
    `${label}: ${pick(["this must be a JSON object, such as", "必须是 JSON 对象，例如"])} {"name": "value"}`,
  );
}

export function CodeField({ onText, ...rest }: { onText: (text: string) => void } & TextareaProps) {
  return (
    <Textarea
      autosize
      minRows={2}
      maxRows={14}
      spellCheck={false}
      classNames={{ input: "mono" }}
      onChange={(event) => onText(event.target.value)}
      {...rest}
    />
  );
}

export type Budget = { budgetTokens?: number; budgetUsd?: number };

export function BudgetFields({ budget, onChange }: { budget: Budget; onChange: (changed: Budget) => void }) {
  const words = useWords();
  const field = (name: keyof Budget) => (
    <NumberInput
      label={words[name]}
      allowNegative={false}
      allowDecimal={name === "budgetUsd"}
      thousandSeparator
      hideControls
      defaultValue={budget[name]}
      onValueChange={({ floatValue }) => onChange({ ...budget, [name]: floatValue })}
    />
  );
  return (
    <Group grow>
      {field("budgetTokens")}
      {field("budgetUsd")}
    </Group>
  );
}
