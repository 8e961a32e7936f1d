import "./run.css";

import { Anchor, Group, SimpleGrid, Tabs, Text } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { Link, useParams } from "react-router";
import { OWN_KEY } from "@/api/client";
import { versionQuery } from "@/api/queries";
import { type Run, type RunEvent, runQuery, useLiveRun } from "@/api/runs";
import { FlowGraph } from "@/graph/FlowGraph";
import { count, dollars, duration, moment, NOTHING, secondsBetween, shortId } from "@/text/format";
import { useWords } from "@/text/words";
import { address, flowAddress, runAddress, useAddress } from "@/ui/address";
import { Loaded } from "@/ui/Loaded";
import { Page, Panel, Stats } from "@/ui/Page";
import { totalTokens } from "@/ui/RunTable";
import { RUN_STATES, StateBadge, stepLook } from "@/ui/states";
import { useTicking } from "@/ui/time";
import { CopyIcon, Value } from "@/ui/Value";
import { ApprovalsOfRun } from "../approvals/OfRun";
import { Actions } from "./Actions";
import { Audit } from "./Audit";
import { Part } from "./parts";
import { childLabel, RunTree } from "./RunTree";
import { StepDrawer } from "./StepDrawer";
import { StepList } from "./StepList";
import { Timeline } from "./Timeline";
import { useText } from "./text";
import { Why } from "./Why";

export default function RunPage() {
  const { runId = "" } = useParams();
  const { run, events } = useLiveRun(runId);
  return <Loaded query={run}>{(loaded) => <RunView key={runId} run={loaded} events={events} />}</Loaded>;
}

function RunView({ run, events }: { run: Run; events: RunEvent[] }) {
  const [t, here] = [useText(), useAddress()];
  const views = { graph: t.graph, timeline: t.timeline, audit: t.audit, data: t.data };
  const [selected, step] = [here.get("run") ?? run.id, here.get("step")];
  const trail = [{ to: "/runs", label: t.runs }];
  if (run.parentId && run.parentId !== run.rootId) trail.push({ to: runAddress(run.rootId), label: t.topRun });
  if (run.parentId) trail.push({ to: runAddress(run.parentId), label: t.parent });
  return (
    <Page
      title={childLabel(run)}
      trail={trail}
      badge={<StateBadge look={RUN_STATES[run.state]} />}
      about={<Facts run={run} />}
      actions={<Actions run={run} />}
    >
      <Why run={run} />
      <ApprovalsOfRun run={run} />
      <Figures run={run} />
      <Panel>
        <Tabs value={here.oneOf("view", views) ?? "graph"} onChange={(view) => here.set({ view })} keepMounted={false}>
          <Tabs.List px={4}>
            {Object.entries(views).map(([view, label]) => (
              <Tabs.Tab key={view} value={view} py="sm" fz="md">
                {label}
              </Tabs.Tab>
            ))}
          </Tabs.List>
          <Tabs.Panel value="graph">
            <Graph run={run} />
          </Tabs.Panel>
          <Tabs.Panel value="timeline">
            <Timeline run={run} events={events} />
          </Tabs.Panel>
          <Tabs.Panel value="audit">
            <Audit run={run} events={events} />
          </Tabs.Panel>
          <Tabs.Panel value="data">
            <Payloads run={run} />
          </Tabs.Panel>
        </Tabs>
      </Panel>
      <Panel title={t.record}>
        <div className="record" id="record">
          <RunTree run={run} selected={selected} />
          <StepList key={selected} runId={selected} isChild={selected !== run.id} />
        </div>
      </Panel>
      {step && (
        <StepDrawer
          key={selected + step}
          page={run}
          runId={selected}
          name={step}
          events={selected === run.id ? events : undefined}
        />
      )}
    </Page>
  );
}

function Facts({ run }: { run: Run }) {
  const [t, words] = [useText(), useWords()];
  return (
    <Group gap="md" style={{ rowGap: 0 }}>
      <Group gap={2}>
        <span className="mono">{run.id}</span>
        <CopyIcon text={run.id} />
      </Group>
      <span>{moment(run.createdAt)}</span>
      <span>
        {words.version}{" "}
        <Anchor component={Link} to={address(flowAddress(run.flow), { version: run.version })} className="mono">
          {run.version.slice(0, 8)}
        </Anchor>
      </span>
      {run.key && !run.key.startsWith(OWN_KEY) && (
        <span className="clipped" title={run.key}>
          {t.key} <span className="mono">{run.key}</span>
        </span>
      )}
      {run.forkedFrom && (
        <span>
          {t.forkedFrom}{" "}
          <Anchor component={Link} to={runAddress(run.forkedFrom)} className="mono">
            {shortId(run.forkedFrom)}
          </Anchor>
        </span>
      )}
    </Group>
  );
}

function Figures({ run }: { run: Run }) {
  const [t, words] = [useText(), useWords()];
  useTicking(!run.endedAt && 1000);
  const { usage, budget } = run;
  const isMended = run.errorCount > 0 && run.state === "finished";
  const [tokens, unpriced] = [totalTokens(usage), usage.unknownCalls + usage.unpricedCalls];
  const skipped = run.steps.filter(({ state }) => state === "skipped").length;
  const notes = (...parts: (string | false)[]) => parts.filter(Boolean).join(" · ");
  return (
    <Stats
      stats={[
        { label: words.duration, value: duration(secondsBetween(run.startedAt, run.endedAt)) },
        {
          label: words.tokens,
          value: !run.metered ? NOTHING : tokens === null ? words.unknown : count(tokens),
          note: notes(
            !!tokens && t.inAndOut(count(usage.inputTokens), count(usage.outputTokens)),
            budget.tokens !== null && t.budget(count(budget.tokens)),
          ),
        },
        {
          label: words.cost,
          value: !run.metered ? NOTHING : usage.costUsd === null ? words.unknown : dollars(usage.costUsd),
          note: notes(
            !run.metered && t.notMetered,
            unpriced > 0 && t.unpriced(count(unpriced)),
            budget.usd !== null && t.budget(dollars(budget.usd)),
          ),
        },
        {
          label: words.steps,
          value: `${count(run.stepsSucceeded)} / ${count(run.stepCount)}`,
          note: notes(
            skipped > 0 && t.skipped(count(skipped)),
            run.childCount > 0 && t.childRuns(count(run.childCount)),
          ),
        },
        {
          label: words.errors,
          value: count(run.errorCount),
          tone: run.errorCount && !isMended ? "bad" : undefined,
          note: isMended && t.gotPast,
        },
      ]}
    />
  );
}

function noteOf({ state, stage, startedAt, endedAt }: Run["steps"][number]) {
  if (state === "success") return endedAt && duration(secondsBetween(startedAt, endedAt));
  const isDeclared = stage !== "LEASE_ACQUIRED" && stage !== "FAILED";
  return isDeclared && ["running", "failed", "error"].includes(state) ? stage : null;
}

function Graph({ run }: { run: Run }) {
  const here = useAddress();
  const marks = new Map(run.steps.map((step) => [step.name, { look: stepLook(step), note: noteOf(step) }]));
  return (
    <Loaded query={useQuery(versionQuery(run.version))}>
      {({ steps }) => (
        <FlowGraph
          steps={steps}
          marks={marks}
          maxHeight={380}
          onOpen={(step) => here.set({ step, run: null }, { replace: false })}
        />
      )}
    </Loaded>
  );
}

function Payloads({ run }: { run: Run }) {
  const [t, words] = [useText(), useWords()];
  return (
    <Loaded query={useQuery(runQuery(run.id, true))}>
      {({ input, output, variables }) => (
        <SimpleGrid cols={{ base: 1, md: 2 }} p="md">
          <Part title={words.input}>
            <Value value={input} />
          </Part>
          <Part title={words.output}>
            {output ? (
              <Value value={output} />
            ) : (
              <Text c="dimmed" size="sm">
                {t.noOutput}
              </Text>
            )}
          </Part>
          {Object.keys(variables ?? {}).length > 0 && (
            <Part title={t.variables}>
              <Value value={variables} />
            </Part>
          )}
        </SimpleGrid>
      )}
    </Loaded>
  );
}
