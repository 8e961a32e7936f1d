import { Anchor } from "@mantine/core";
import { Link } from "react-router";
import type { Shapes } from "@/api/client";
import { count, dollars, duration, NOTHING } from "@/text/format";
import { translated } from "@/text/language";
import { useWords } from "@/text/words";
import { runAddress } from "./address";
import { DataTable } from "./DataTable";
import { RUN_STATES, StateBadge } from "./states";
import { When } from "./time";

const useText = translated({ runs: ["Runs", "运行"], detail: ["Key or error", "幂等键或错误"] });

export function totalTokens({ inputTokens, outputTokens }: Shapes["Usage"]): number | null {
  return inputTokens === null && outputTokens === null ? null : (inputTokens ?? 0) + (outputTokens ?? 0);
}

export function RunTable({ runs, brief }: { runs: Shapes["RunSummary"][]; brief?: boolean }) {
  const [t, words] = [useText(), useWords()];
  return (
    <DataTable
      label={t.runs}
      rows={runs}
      rowKey={(run) => run.id}
      minWidth={brief ? 520 : 1000}
      opens
      columns={[
        { title: words.state, cell: (run) => <StateBadge look={RUN_STATES[run.state]} /> },
        {
          title: words.flow,
          width: brief ? "35%" : "23%",
          cell: (run) => (
            <>
              <Anchor component={Link} to={runAddress(run.id)} fw={500} title={run.flow}>
                {run.flow}
              </Anchor>
              {!brief && <span className="mono faint clipped">{run.id}</span>}
            </>
          ),
        },
        !brief && { title: t.detail, width: "30%", cell: (run) => <Detail run={run} /> },
        { title: words.steps, numeric: true, cell: (run) => `${count(run.stepsSucceeded)} / ${count(run.stepCount)}` },
        { title: words.duration, numeric: true, cell: (run) => duration(run.durationSeconds) },
        !brief && {
          title: words.cost,
          numeric: true,
          cell: ({ usage, metered }) =>
            !metered ? NOTHING : usage.costUsd === null ? words.unknown : dollars(usage.costUsd),
        },
        { title: words.created, numeric: true, cell: (run) => <When at={run.createdAt} /> },
      ]}
    />
  );
}

function Detail({ run: { key, error } }: { run: Shapes["RunSummary"] }) {
  const failure = error && [error.step, error.message || error.type].filter(Boolean).join(": ");
  return (
    <span title={[key, failure].filter(Boolean).join("\n")}>
      <span className="clipped" style={{ color: "var(--bad)" }}>
        {failure}
      </span>
      <span className="clipped faint">{key}</span>
    </span>
  );
}
