import { Anchor, Progress as Bar, Group, Stack, Text } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { useEffect } from "react";
import { Link } from "react-router";
import { queries } from "@/api/queries";
import { type Run, runQuery, useLiveRun } from "@/api/runs";
import { duration, secondsBetween } from "@/text/format";
import { type Pair, pick, translated } from "@/text/language";
import { useWords } from "@/text/words";
import { address, runAddress } from "@/ui/address";
import { Loaded } from "@/ui/Loaded";
import { Notice } from "@/ui/Page";
import { RetryRun } from "@/ui/RetryRun";
import { RUN_STATES, STEP_STATES, StateBadge, StateIcon, stepLook } from "@/ui/states";
import { When } from "@/ui/time";
import { COMPANY_FLOW, childrenOf, STAGES_FLOW, subjectOf, symbolOf, WATCHLIST_FLOW } from "./jobs";
import { companyAddress } from "./queries";

// A download ends, and the stages begin, with no event in the run that is being followed.
const CHILD_POLL_MS = 1000;

const STAGES: Record<string, Pair> = {
  FINANCIAL_DATA_INGESTION: ["Read sources", "采集数据"],
  FINANCIAL_METRIC_RECALCULATION: ["Compute metrics", "计算指标"],
  DOCUMENT_INDEX_BUILD: ["Index documents", "索引文档"],
  COMPANY_INTELLIGENCE_BUILD: ["Build timeline and graph", "构建时间线与图谱"],
  STOCK_AI_ANALYSIS: ["Write report", "撰写报告"],
};

const useText = translated({
  stages: ["Stages", "研究阶段"],
  details: ["Run details", "运行详情"],
  open: ["Open the company", "查看公司"],
  read: [(day: string) => `Read the report as of ${day}`, (day: string) => `查看截至 ${day} 的报告`],
  watchlist: ["Watchlist", "自选股"],
  downloading: ["Downloading", "正在下载"],
  issued: [(number: number) => `Issued version ${number}.`, (number: number) => `已生成第 ${number} 版。`],
  reused: [
    (number: number) => `The evidence has not changed, so version ${number} stands.`,
    (number: number) => `证据没有变化，沿用第 ${number} 版。`,
  ],
  done: [
    (done: number, all: number) => `${done} of ${all} done`,
    (done: number, all: number) => `已完成 ${done}/${all}`,
  ],
});

/** One run of research, live. With `isNamed`, it also says which company it is about. */
export function Progress({ runId, isNamed }: { runId: string; isNamed?: boolean }) {
  const query = useQuery({ ...runQuery(runId, true), refetchInterval: ({ state }) => pollOf(state.data) });
  const endedAt = query.data?.endedAt;
  useEffect(() => {
    if (endedAt) void queries.invalidateQueries({ queryKey: ["research"] });
  }, [endedAt]);
  return (
    <Loaded query={query}>
      {(run) => (run.flow === WATCHLIST_FLOW ? <OfWatchlist run={run} /> : <OfCompany root={run} isNamed={isNamed} />)}
    </Loaded>
  );
}

const pollOf = (run: Run | undefined) => run?.endedAt === null && CHILD_POLL_MS;

function useChildren(run: Run) {
  return useQuery({
    queryKey: ["run", run.id, "research-children", run.state, run.childCount],
    queryFn: () => childrenOf(run.id),
    enabled: run.childCount > 0,
    refetchInterval: pollOf(run),
    placeholderData: (earlier) => earlier,
  }).data;
}

function OfCompany({ root, isNamed }: { root: Run; isNamed?: boolean }) {
  const t = useText();
  const children = useChildren(root);
  const stagesId = root.flow === STAGES_FLOW ? root.id : children?.findLast(({ flow }) => flow === STAGES_FLOW)?.id;
  return stagesId ? (
    <Started root={root} runId={stagesId} isNamed={isNamed} />
  ) : (
    <Stack gap="sm">
      <Heading
        run={root}
        name={isNamed ? subjectOf(root) : ""}
        note={root.flow === COMPANY_FLOW && !root.endedAt ? t.downloading : ""}
      />
      <Stages />
      <Failed run={root} />
    </Stack>
  );
}

type Issued = { version?: number; reused: boolean; asOf?: string | null };

function Started({ root, runId, isNamed }: { root: Run; runId: string; isNamed?: boolean }) {
  const t = useText();
  const { run: live, events } = useLiveRun(runId);
  const run = useQuery(runQuery(runId, true)).data;
  const symbol = run && symbolOf(run);
  const issued = run?.steps.at(-1)?.output as Issued | null | undefined;
  // A report as of a day is not the company's current one, so its page would show another.
  const opens =
    symbol && issued?.asOf
      ? {
          label: t.read(issued.asOf),
          to: address(companyAddress(symbol, "report"), { version: issued.version, from: runId }),
        }
      : symbol && isNamed && issued
        ? { label: t.open, to: companyAddress(symbol) }
        : undefined;
  const last = events.at(-1);
  const passing = last?.kind === "step.note" ? String(last.data.text) : "";
  return (
    <Stack gap="sm">
      <Heading
        run={root}
        name={isNamed ? (symbol ?? subjectOf(root)) : ""}
        note={issued?.version ? (issued.reused ? t.reused : t.issued)(issued.version) : passing}
        opens={opens}
      />
      <Stages run={live.data ?? run} />
      <Failed run={root} cause={live.data?.error?.message} />
    </Stack>
  );
}

type HeadingProps = { run: Run; name: string; note: string; opens?: { label: string; to: string } };

function Heading({ run, name, note, opens }: HeadingProps) {
  const t = useText();
  return (
    <Group gap="sm" fz="sm">
      {name && <b className="prose">{name}</b>}
      <StateBadge look={RUN_STATES[run.state]} />
      <span className="clipped faint" style={{ flex: "1 1 160px" }} role="status">
        {note}
      </span>
      <span className="faint">
        <When at={run.endedAt ?? run.createdAt} />
      </span>
      {opens && (
        <Anchor component={Link} to={opens.to} fw={600}>
          {opens.label}
        </Anchor>
      )}
      <Anchor component={Link} to={runAddress(run.id)}>
        {t.details}
      </Anchor>
    </Group>
  );
}

function Stages({ run }: { run?: Run }) {
  const t = useText();
  return (
    <ol className="step-progress stages" aria-label={t.stages}>
      {Object.entries(STAGES).map(([name, label]) => {
        const step = run?.steps.find((each) => each.name === name);
        const look = step ? stepLook(step) : STEP_STATES.pending;
        const took = step?.state === "success" && duration(secondsBetween(step.startedAt, step.endedAt));
        const body = (
          <>
            <Group gap={6} wrap="nowrap">
              <StateIcon look={look} />
              <Text size="sm" fw={500} truncate>
                {pick(label)}
              </Text>
            </Group>
            <Text size="xs" c="dimmed" pl={22} truncate>
              {took || pick(look.label)}
            </Text>
          </>
        );
        return (
          <li key={name} data-tone={look.tone}>
            {run ? <Link to={runAddress(run.id, name)}>{body}</Link> : <div className="unstarted">{body}</div>}
          </li>
        );
      })}
    </ol>
  );
}

/** Why a run failed. A retry picks it up at the stage that did. */
export function Failed({ run, cause }: { run: Run; cause?: string | null }) {
  const words = useWords();
  if (run.state !== "error") return null;
  return (
    <Notice tone="bad" role="alert" actions={<RetryRun runId={run.id} label={words.retry} />}>
      <Text size="sm" className="prose">
        {cause ?? run.error?.message}
      </Text>
    </Notice>
  );
}

type Outcome = { subject: string; error: { message: string } | null };

function OfWatchlist({ run }: { run: Run }) {
  const t = useText();
  const outputOf = <T,>(name: string) => run.steps.find((step) => step.name === name)?.output as T[] | null;
  const [all, outcomes] = [outputOf("chosen")?.length, outputOf<Outcome>("outcomes")];
  const ended = useChildren(run)?.filter(({ endedAt }) => endedAt).length ?? 0;
  const failures = outcomes?.filter(({ error }) => error) ?? [];
  const done = outcomes ? outcomes.length - failures.length : ended;
  return (
    <Stack gap="sm">
      <Heading run={run} name={t.watchlist} note={all ? t.done(done, all) : ""} />
      <Bar size="sm" value={all ? (100 * done) / all : 0} aria-label={t.watchlist} />
      {failures.map(({ subject, error }) => (
        <Notice key={subject} tone="bad" role="alert">
          <Text size="sm" className="prose">
            <b>{subject}</b> {error?.message}
          </Text>
        </Notice>
      ))}
      <Failed run={run} />
    </Stack>
  );
}
