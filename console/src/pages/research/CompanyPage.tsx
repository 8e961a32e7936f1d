import "./research.css";

import { Button, Group, Text } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { RefreshCw } from "lucide-react";
import { useState } from "react";
import { Link, useParams } from "react-router";
import { ApiError } from "@/api/client";
import { useMay } from "@/api/queries";
import { runQuery } from "@/api/runs";
import { translated } from "@/text/language";
import { address, useAddress } from "@/ui/address";
import { Empty, Loaded } from "@/ui/Loaded";
import { Notice, Page, Panel } from "@/ui/Page";
import { StateBadge } from "@/ui/states";
import { Ask } from "./Ask";
import { ResearchDialog, WatchStar } from "./dialogs";
import { Evidence } from "./Evidence";
import { Financials } from "./Financials";
import { Graph } from "./Graph";
import { useJobs } from "./jobs";
import { Overview } from "./Overview";
import { Progress } from "./Progress";
import { type Company, companyAddress, companyQuery, useGlossary } from "./queries";
import { ExportMenu, Report } from "./Report";
import { SourceDrawer } from "./SourceDrawer";
import { Timeline } from "./Timeline";
import { STANCES, useText } from "./text";
import { Versions } from "./Versions";

const VIEWS = {
  overview: Overview,
  financials: Financials,
  report: Report,
  versions: Versions,
  evidence: Evidence,
  timeline: Timeline,
  graph: Graph,
  ask: Ask,
};

const useOwnText = translated({
  overview: ["Overview", "概览"],
  financials: ["Financials", "财务数据"],
  report: ["Report", "研究报告"],
  versions: ["Versions", "版本对比"],
  evidence: ["Evidence", "证据检索"],
  timeline: ["Timeline", "时间线"],
  graph: ["Graph", "关系图谱"],
  ask: ["Ask", "提问"],
  update: ["Update", "更新报告"],
  latest: ["Latest run", "最近一次研究"],
  figuresTo: [(day: string) => `Figures to ${day}`, (day: string) => `财务数据截至 ${day}`],
  unknown: [(symbol: string) => `There is no report on ${symbol}`, (symbol: string) => `还没有 ${symbol} 的报告`],
  search: ["Search for it", "搜索该公司"],
});

export default function CompanyPage() {
  const [t, own, { symbol = "", view = "overview" }] = [useText(), useOwnText(), useParams()];
  const query = useQuery(companyQuery(symbol));
  const isUnknown = query.error instanceof ApiError && query.error.status === 404;
  const shown = Object.hasOwn(VIEWS, view) ? (view as keyof typeof VIEWS) : "overview";
  if (query.data && !isUnknown) return <Frame key={query.data.symbol} company={query.data} view={shown} />;
  return (
    <Page title={symbol} trail={[{ to: "/research", label: t.research }]}>
      <Panel>
        {isUnknown ? (
          <Empty title={own.unknown(symbol)}>
            <Button component={Link} to={address("/research", { q: symbol })} variant="default" size="xs" mt={6}>
              {own.search}
            </Button>
          </Empty>
        ) : (
          <Loaded query={query}>{() => null}</Loaded>
        )}
      </Panel>
    </Page>
  );
}

function Frame({ company, view }: { company: Company; view: keyof typeof VIEWS }) {
  const [t, own, here, mayUpdate] = [useText(), useOwnText(), useAddress(), useMay("operator")];
  const [glossary, [isUpdating, setUpdating]] = [useGlossary(), useState(false)];
  // The report outlives its run, which may have been deleted.
  const latest = useQuery(runQuery(company.runId, true));
  const job = useJobs().find(({ subject }) => subject === company.subject || subject === company.symbol)?.id;
  const following = here.get("run") ?? job;
  const View = VIEWS[view];
  const about = [
    company.industry,
    company.periodEnd && own.figuresTo(company.periodEnd),
    t.versionNumber(company.version),
  ];
  return (
    <Page
      title={company.company}
      trail={[{ to: "/research", label: t.research }]}
      badge={
        <Group gap="xs">
          <Text size="lg" c="dimmed" fw={500}>
            {company.symbol}
          </Text>
          <StateBadge look={STANCES[company.stance]} />
          <WatchStar subject={company.subject} symbol={company.symbol} />
        </Group>
      }
      about={about.filter(Boolean).join(" · ")}
      actions={
        <>
          <ExportMenu company={company} />
          {mayUpdate && (
            <Button leftSection={<RefreshCw />} onClick={() => setUpdating(true)}>
              {own.update}
            </Button>
          )}
        </>
      }
    >
      <nav className="views" aria-label={company.symbol}>
        {(Object.keys(VIEWS) as (typeof view)[]).map((each) => (
          <Link
            key={each}
            to={address(companyAddress(company.symbol, each === "overview" ? "" : each), { run: here.get("run") })}
            aria-current={each === view ? "page" : undefined}
          >
            {own[each]}
          </Link>
        ))}
      </nav>
      {following && (
        <Panel padded>
          <Progress runId={following} />
        </Panel>
      )}
      {company.asOf && <Notice tone="waiting">{t.dated(company.asOf)}</Notice>}
      <Loaded query={glossary}>
        {(names) => (
          <>
            <View company={company} glossary={names} />
            <SourceDrawer company={company} glossary={names} />
          </>
        )}
      </Loaded>
      {view === "overview" && !following && latest.data && (
        <Panel title={own.latest} padded>
          <Progress runId={company.runId} />
        </Panel>
      )}
      {isUpdating && (
        <ResearchDialog
          first={{ subject: company.subject, ...company.options }}
          onStarted={(run) => here.set({ run })}
          onClose={() => setUpdating(false)}
        />
      )}
    </Page>
  );
}
