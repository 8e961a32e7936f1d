import { Anchor, Box, Group, Modal, Stack, Text, UnstyledButton } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { useMemo } from "react";
import { Link } from "react-router";
import type { Shapes } from "@/api/client";
import { versionQuery } from "@/api/queries";
import type { Run, RunEvent } from "@/api/runs";
import { FlowGraph } from "@/graph/FlowGraph";
import { clock, moment } from "@/text/format";
import { useWords } from "@/text/words";
import { runAddress, useAddress } from "@/ui/address";
import { SearchBox } from "@/ui/filters";
import { Empty, Loaded, Loading } from "@/ui/Loaded";
import { STEP_STATES } from "@/ui/states";
import { Value } from "@/ui/Value";
import { VirtualList } from "@/ui/VirtualList";
import { Diff } from "./Diff";
import { Part } from "./parts";
import { useText } from "./text";

const TROUBLE = new Set([
  "error",
  "deadlock",
  "step.failed",
  "step.dead_letter",
  "step.retrying",
  "step.recovering",
  "step.defaulted",
]);

function details({ data }: RunEvent): string {
  const said = Object.entries(data).filter(([, value]) => value !== null);
  return said
    .map(([name, value]) => `${name}: ${typeof value === "string" ? value : JSON.stringify(value)}`)
    .join(" · ")
    .slice(0, 500);
}

export function Audit({ run, events }: { run: Run; events: RunEvent[] }) {
  const [t, words, here] = [useText(), useWords(), useAddress()];
  const wanted = here.get("events")?.toLowerCase();
  const shown = useMemo(
    () =>
      events.filter(
        (event) =>
          event.kind !== "step.tokens" &&
          (!wanted || `${event.kind} ${event.step ?? ""} ${details(event)}`.toLowerCase().includes(wanted)),
      ),
    [events, wanted],
  );
  const deadlock = events.findLast((event) => event.kind === "deadlock");
  const opened = events.find((event) => String(event.seq) === here.get("event"));
  if (!events.length) return <Loading />;
  return (
    <>
      {deadlock && <Snapshot run={run} event={deadlock} />}
      <Box p="xs">
        <SearchBox name="events" label={t.searchEvents} size="xs" maw={300} />
      </Box>
      {!shown.length && <Empty title={words.noMatch} />}
      <VirtualList label={t.audit} rows={shown} rowHeight={30} maxHeight={330}>
        {(event) => (
          <UnstyledButton className="event" onClick={() => here.set({ event: event.seq })}>
            <span className="mono faint">{event.seq}</span>
            <time className="mono faint" dateTime={event.at} title={moment(event.at)}>
              {clock(event.at)}
            </time>
            <span className="mono clipped" style={{ color: TROUBLE.has(event.kind) ? "var(--bad)" : undefined }}>
              {event.kind}
            </span>
            <span className="clipped">{event.step}</span>
            <span className="clipped faint">{details(event)}</span>
          </UnstyledButton>
        )}
      </VirtualList>
      <Modal
        opened={!!opened}
        onClose={() => here.set({ event: null })}
        title={opened?.kind}
        size="lg"
        closeButtonProps={{ "aria-label": words.close }}
      >
        {opened?.kind === "step.instructions_changed" ? (
          <Diff text={String(opened.data.message)} />
        ) : (
          <Value value={opened} />
        )}
      </Modal>
    </>
  );
}

type Stuck = { name: string; state: Shapes["StepState"]; waitingFor: string | null; runId: string };

function Snapshot({ run, event }: { run: Run; event: RunEvent }) {
  const t = useText();
  const { message, steps, blocked } = event.data as { message: string; steps: Stuck[]; blocked: Stuck[] };
  const marks = new Map(
    steps.map(({ name, state, waitingFor }) => [name, { look: STEP_STATES[state], note: waitingFor }]),
  );
  return (
    <Stack p="md" style={{ borderBottom: "1px solid var(--line)" }}>
      <Part title={`${t.deadlock} (${moment(event.at)})`}>
        <Text size="sm" c="dimmed">
          {message}
        </Text>
        <Loaded query={useQuery(versionQuery(run.version))}>
          {(version) => <FlowGraph steps={version.steps} marks={marks} maxHeight={300} />}
        </Loaded>
      </Part>
      {blocked.length > 0 && (
        <Part title={t.blocked}>
          {blocked.map(({ runId, name, waitingFor }) => (
            <Group key={runId + name} gap="xs" fz="sm">
              <Anchor component={Link} to={runAddress(runId, name)}>
                {name}
              </Anchor>
              {waitingFor}
            </Group>
          ))}
        </Part>
      )}
    </Stack>
  );
}
