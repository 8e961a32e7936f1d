import { Stack, Text } from "@mantine/core";
import { CircleX, TimerOff, Undo2, Unplug } from "lucide-react";
import type { ReactNode } from "react";
import type { Shapes } from "@/api/client";
import { clock, duration, moment, NOTHING, secondsBetween } from "@/text/format";
import { useWords } from "@/text/words";
import { Notice } from "@/ui/Page";
import { type Look, look, STEP_STATES, StateBadge } from "@/ui/states";
import { Value } from "@/ui/Value";
import { Entries, Folded, Part } from "./parts";
import { useText } from "./text";

const OUTCOMES: Record<string, Look> = {
  ...STEP_STATES,
  error: STEP_STATES.failed,
  permanent: look("bad", CircleX, "Failed for good", "永久失败"),
  timeout: look("bad", TimerOff, "Timed out", "超时"),
  crash: look("bad", Unplug, "Its worker died", "工作进程退出"),
  undone: look("idle", Undo2, "Undone", "已撤销"),
};

export const outcomeLook = (outcome: string) => OUTCOMES[outcome] ?? STEP_STATES.pending;

/** The engine's records of calls come without their values, which the conversation shows. */
const isCall = ({ name, value }: Shapes["Record"]) =>
  value === null && ["model call", "unusable model", "tool call", "unusable tool"].includes(name);

export const hasCalls = ({ records }: Shapes["Attempt"]) => records.some(isCall);

export function Attempt({ attempt, conversation }: { attempt: Shapes["Attempt"]; conversation: ReactNode }) {
  const [t, words] = [useText(), useWords()];
  const { error, notes, records } = attempt;
  const process = [
    ...notes.map(({ at, text, data }) => ({
      at,
      name: String(text),
      value: Object.keys(data).length ? data : undefined,
    })),
    ...records.filter((record) => !isCall(record)),
  ].sort((a, b) => a.at.localeCompare(b.at));
  const facts = {
    [words.state]: <StateBadge look={outcomeLook(attempt.outcome)} />,
    [words.duration]: duration(secondsBetween(attempt.startedAt, attempt.endedAt)),
    [words.stage]: attempt.stage,
    [t.started]: attempt.startedAt && moment(attempt.startedAt),
    [words.worker]: attempt.worker,
    [t.fencingToken]: attempt.fencingToken,
  };
  return (
    <Stack>
      <dl className="facts">
        {Object.entries(facts).map(([label, value]) => (
          <div key={label}>
            <dt>{label}</dt>
            <dd>{value ?? NOTHING}</dd>
          </div>
        ))}
      </dl>
      {error && (
        <Notice tone="bad">
          <Text fw={600}>{error.type}</Text>
          <Text size="sm" className="prose">
            {error.message}
          </Text>
          {error.traceback && (
            <Folded summary={t.traceback}>
              <Value value={error.traceback} />
            </Folded>
          )}
        </Notice>
      )}
      {conversation}
      <Part title={words.input}>
        <Value value={attempt.input} />
      </Part>
      <Part title={t.process}>
        {!process.length && (
          <Text size="sm" c="dimmed">
            {t.noProcess}
          </Text>
        )}
        <Entries>
          {process.map(({ at, name, value }, index) => {
            const line = (
              <>
                <span className="mono faint">{clock(at)}</span> <span className="prose">{name}</span>
              </>
            );
            return value === undefined ? (
              <Text key={index} size="sm" pl={14}>
                {line}
              </Text>
            ) : (
              <Folded key={index} summary={line}>
                <Value value={value} />
              </Folded>
            );
          })}
        </Entries>
      </Part>
      {attempt.outcome === "success" && (
        <Part title={words.output}>
          <Value value={attempt.output} />
        </Part>
      )}
    </Stack>
  );
}
