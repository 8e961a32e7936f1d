import { Anchor, Button, Grid, Group, Stack } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { CircleCheck, CircleOff, ShieldCheck } from "lucide-react";
import { Link } from "react-router";
import type { Shapes } from "@/api/client";
import { count, dollars } from "@/text/format";
import { useWords } from "@/text/words";
import { address, runAddress } from "@/ui/address";
import { DataTable } from "@/ui/DataTable";
import { Empty, Loaded } from "@/ui/Loaded";
import { Page, Panel, type Stat, Stats } from "@/ui/Page";
import { RunTable } from "@/ui/RunTable";
import { look, StateBadge, StateIcon } from "@/ui/states";
import { When } from "@/ui/time";
import { openCountQuery } from "../approvals/queries";
import { RetryAll, TaskTable } from "../tasks/TaskTable";
import { deadQuery, recentQuery, recoveriesQuery, spendQuery, summaryQuery, workersQuery } from "./queries";
import { Spend } from "./Spend";
import { type TaskGroup, taskGroups, totalOf } from "./taskGroups";
import { useText } from "./text";

const [ALIVE, GONE] = [look("good", CircleCheck, "Alive", "在线"), look("bad", CircleOff, "Gone", "已失联")];

export default function Overview() {
  const [t, words] = [useText(), useWords()];
  const [recent, dead] = [useQuery(recentQuery), useQuery(deadQuery)];
  const all = (to: string) => (
    <Anchor component={Link} to={to}>
      {words.all}
    </Anchor>
  );
  return (
    <Page title={t.title}>
      <Headline />
      <Grid>
        <Grid.Col span={{ base: 12, lg: 7 }}>
          <Stack>
            <Panel title={t.recent} actions={all("/runs")}>
              <Loaded query={recent} empty={<Empty title={t.noRuns} hint={t.noRunsHint} />}>
                {(runs) => <RunTable runs={runs} brief />}
              </Loaded>
            </Panel>
            <Panel
              title={t.deadLetters}
              actions={
                !!dead.data?.length && (
                  <>
                    <RetryAll />
                    {all("/tasks?status=DEAD_LETTER&unresolved=true")}
                  </>
                )
              }
            >
              <Loaded
                query={dead}
                empty={<Empty icon={CircleCheck} title={t.noDeadLetters} hint={t.deadLettersHint} />}
              >
                {(tasks) => <TaskTable tasks={tasks} brief />}
              </Loaded>
            </Panel>
            <Recoveries />
          </Stack>
        </Grid.Col>
        <Grid.Col span={{ base: 12, lg: 5 }}>
          <Stack>
            <TasksByStage />
            <Spend />
            <Workers />
          </Stack>
        </Grid.Col>
      </Grid>
    </Page>
  );
}

function Headline() {
  const t = useText();
  const summary = useQuery(summaryQuery).data;
  const groups = summary && taskGroups(summary);
  const alive = useQuery(workersQuery).data?.filter((worker) => worker.alive);
  const spent = useQuery(spendQuery).data?.total;
  const sum = (field: "running" | "slots") => count(alive?.reduce((total, worker) => total + worker[field], 0));
  const tasks = (label: string, query: TaskGroup["query"]): Stat => ({
    label,
    value: count(groups && totalOf(groups, (each) => each.status === query.status && each.waitsFor === query.waitsFor)),
    to: address("/tasks", query),
  });
  const failures = (label: string, status: Shapes["TaskStatus"]): Stat => {
    const unresolved = summary?.unresolved[status];
    const past = (summary?.counts[status] ?? 0) - (unresolved ?? 0);
    return {
      label,
      value: count(unresolved),
      tone: unresolved ? "bad" : undefined,
      note: past > 0 && t.past(count(past)),
      to: address("/tasks", { status, unresolved: "true" }),
    };
  };
  const toApprove = useQuery(openCountQuery).data?.count;
  const otherWaits = totalOf(
    groups ?? [],
    ({ waitsFor }) => !!waitsFor && !["nothing", "signal", "approval"].includes(waitsFor),
  );
  return (
    <Stats
      stats={[
        {
          ...tasks(t.inProgress, { status: "RUNNING", waitsFor: "nothing" }),
          note: otherWaits > 0 && t.otherWaits(count(otherWaits)),
        },
        { label: t.toApprove, value: count(toApprove), to: "/approvals" },
        tasks(t.waitingForPeople, { status: "RUNNING", waitsFor: "signal" }),
        tasks(t.queued, { status: "CREATED" }),
        failures(t.failed, "FAILED"),
        failures(t.deadLetters, "DEAD_LETTER"),
        {
          label: t.workers,
          value: count(alive?.length),
          tone: alive?.length === 0 ? "bad" : undefined,
          note: t.slotsInUse(sum("running"), sum("slots")),
        },
        {
          label: t.spend,
          value: dollars(spent?.costUsd),
          note: spent?.savedUsd ? t.saved(dollars(spent.savedUsd)) : undefined,
        },
      ]}
    />
  );
}

function TasksByStage() {
  const [t, words] = [useText(), useWords()];
  return (
    <Panel title={t.tasks}>
      <Loaded query={useQuery(summaryQuery)}>
        {(summary) =>
          summary.total ? (
            <DataTable
              label={t.tasks}
              minWidth={300}
              rows={taskGroups(summary)}
              rowKey={({ query }) => `${query.status} ${query.waitsFor}`}
              columns={[
                { title: words.state, cell: ({ look }) => <StateBadge look={look} /> },
                {
                  title: words.stage,
                  cell: ({ query, stages }) => (
                    <Group gap={4}>
                      {stages.map(([stage, tasks]) => (
                        <Button
                          key={stage}
                          component={Link}
                          to={address("/tasks", { ...query, stage })}
                          variant="default"
                          size="compact-xs"
                          fw={400}
                          rightSection={<b>{count(tasks)}</b>}
                        >
                          {stage}
                        </Button>
                      ))}
                    </Group>
                  ),
                },
                {
                  title: t.total,
                  numeric: true,
                  cell: ({ query, total }) => (
                    <Anchor component={Link} to={address("/tasks", query)} fw={600}>
                      {count(total)}
                    </Anchor>
                  ),
                },
              ]}
            />
          ) : (
            <Empty title={t.noTasks} />
          )
        }
      </Loaded>
    </Panel>
  );
}

function Recoveries() {
  const [t, words] = [useText(), useWords()];
  return (
    <Panel title={t.recoveries}>
      <Loaded
        query={useQuery(recoveriesQuery)}
        empty={<Empty icon={ShieldCheck} title={t.noRecoveries} hint={t.recoveriesHint} />}
      >
        {(rows) => (
          <DataTable
            label={t.recoveries}
            rows={rows}
            opens
            columns={[
              {
                title: words.step,
                width: "20%",
                cell: (row) => (
                  <Anchor component={Link} to={runAddress(row.runId, row.step)} fw={500} title={row.step}>
                    {row.step}
                  </Anchor>
                ),
              },
              { title: words.flow, width: "22%", cell: ({ flow }) => <span title={flow}>{flow}</span> },
              {
                title: t.cause,
                cell: (row) => <span title={row.message}>{row.cause === "timeout" ? t.timeout : t.crash}</span>,
              },
              { title: words.stage, cell: (row) => <span className="mono">{row.stage}</span> },
              { title: words.time, numeric: true, cell: (row) => <When at={row.at} /> },
            ]}
          />
        )}
      </Loaded>
    </Panel>
  );
}

function Workers() {
  const [t, words] = [useText(), useWords()];
  return (
    <Panel title={t.workers}>
      <Loaded
        query={useQuery(workersQuery)}
        empty={<Empty icon={CircleOff} title={t.noWorkers} hint={t.noWorkersHint} />}
      >
        {(workers) => (
          <DataTable
            label={t.workers}
            rows={workers}
            rowKey={(worker) => worker.id}
            minWidth={360}
            columns={[
              {
                title: words.worker,
                width: "45%",
                cell: (worker) => (
                  <Group gap={6} wrap="nowrap">
                    <StateIcon look={worker.alive ? ALIVE : GONE} />
                    <span className="mono clipped" title={worker.id}>
                      {worker.id}
                    </span>
                  </Group>
                ),
              },
              { title: t.slots, numeric: true, cell: (worker) => `${count(worker.running)} / ${count(worker.slots)}` },
              {
                title: t.flows,
                numeric: true,
                cell: (worker) => <span title={worker.flows.join("\n")}>{count(worker.flows.length)}</span>,
              },
              { title: t.started, numeric: true, cell: (worker) => <When at={worker.startedAt} /> },
            ]}
          />
        )}
      </Loaded>
    </Panel>
  );
}
