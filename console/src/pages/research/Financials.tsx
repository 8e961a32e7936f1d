import { SegmentedControl, Text } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { Link } from "react-router";
import { NOTHING } from "@/text/format";
import { translated } from "@/text/language";
import { useWords } from "@/text/words";
import { useAddress } from "@/ui/address";
import { SearchBox } from "@/ui/filters";
import { Empty, Loaded } from "@/ui/Loaded";
import { Panel } from "@/ui/Page";
import { compact, decimal, metricText, type Period, periodName, periodsOf, scaleOf } from "./figures";
import { companyAddress, type Glossary, metricsQuery, type ViewProps } from "./queries";
import { useText } from "./text";

const YEARS = { 5: 5, 10: 10, all: Infinity };

const useOwnText = translated({
  metrics: ["Metrics", "财务指标"],
  statements: ["Statements", "报表项目"],
  inFull: ["The report has the statements in full.", "完整报表见研究报告。"],
  table: ["Table", "表格"],
  years: ["Years", "年数"],
  5: ["5 years", "5年"],
  10: ["10 years", "10年"],
  all: ["All", "全部"],
  find: ["Find a row", "查找项目"],
  flow: ["Income and cash flow", "利润与现金流"],
  balance: ["Balance sheet", "资产负债表"],
  "per-share": ["Per share", "每股数据"],
  count: ["Shares", "股数"],
  onMetrics: [
    "Open any figure to see its sources. A dash means that an input is missing or that the measure has no meaning, as with growth from a loss.",
    "点击任一数据可查看来源。“–”表示缺少输入数据，或该指标没有意义（如亏损基数上的增速）。",
  ],
  onStatements: [
    "Open any figure to see its sources. † Derived from other figures. * Revised by a later filing. ≈ Its source is rounded more coarsely than this table.",
    "点击任一数据可查看来源。† 由其他数据推算。* 已被后续报告修订。≈ 来源数据的精度低于本表。",
  ],
});

type Cell = { text: string; mark?: string } | undefined;
type Row = { label: string; note?: string; opens: { metric: string } | { line: string }; cells: Cell[] };
type Rows = { title: string; rows: Row[] };

function metricRows(periods: Period[], glossary: Glossary): Rows[] {
  const scale = scaleOf(periods);
  return Object.entries(glossary.groups).map(([group, title]) => ({
    title,
    rows: Object.entries(glossary.metrics)
      .filter(([, entry]) => entry.group === group)
      .map(([metric, { label, unit, formula }]) => ({
        label,
        note: formula,
        opens: { metric },
        cells: periods.map(({ metrics: { [metric]: value } }) =>
          value == null ? undefined : { text: unit === "money" ? scale.text(value) : metricText(value, unit, null) },
        ),
      })),
  }));
}

function lineRows(periods: Period[], glossary: Glossary, titles: Record<string, string>): Rows[] {
  const scale = scaleOf(periods);
  return Object.entries(titles).map(([nature, title]) => ({
    title,
    rows: Object.entries(glossary.lines)
      .filter(([, entry]) => entry.nature === nature)
      .map(([line, { label }]) => ({
        label,
        opens: { line },
        cells: periods.map(({ fiscalYear, lineage: { [line]: found } }) => {
          if (!found) return undefined;
          const scaled = (found.roundedTo > scale.lastDigit ? "≈" : "") + scale.text(found.value);
          return {
            text: nature === "per-share" ? decimal(found.value) : nature === "count" ? compact(found.value) : scaled,
            // Every flow of a trailing period is derived, and its heading says so.
            mark: found.firstReported != null ? "*" : found.formula && fiscalYear ? "†" : "",
          };
        }),
      })),
  }));
}

export function Financials({ company, glossary }: ViewProps) {
  const [t, own, here] = [useText(), useOwnText(), useAddress()];
  const query = useQuery(metricsQuery(company));
  const [isMetrics, years] = [
    here.get("table") !== "statements",
    here.oneOf("years", YEARS as Record<string, number>) ?? "5",
  ];
  const title = isMetrics ? own.metrics : own.statements;
  const controls = (
    <>
      <SearchBox name="q" label={own.find} size="xs" w={180} />
      <SegmentedControl
        size="xs"
        aria-label={own.table}
        data={(["metrics", "statements"] as const).map((value) => ({ value, label: own[value] }))}
        value={isMetrics ? "metrics" : "statements"}
        onChange={(table) => here.set({ table })}
      />
      <SegmentedControl
        size="xs"
        aria-label={own.years}
        data={([5, 10, "all"] as const).map((value) => ({ value: String(value), label: own[value] }))}
        value={years}
        onChange={(chosen) => here.set({ years: chosen })}
      />
    </>
  );
  return (
    <Panel title={title} actions={controls}>
      <Loaded
        query={{ ...query, data: query.data && periodsOf(query.data) }}
        empty={<Empty title={t.noFigures} hint={t.noFiguresHint} />}
      >
        {(all) => {
          const hasTrailing = all.at(-1)?.fiscalYear === null;
          const periods = all.slice(-(YEARS[years as keyof typeof YEARS] + Number(hasTrailing))).reverse();
          const { flow, balance, count } = own;
          const groups = isMetrics
            ? metricRows(periods, glossary)
            : lineRows(periods, glossary, { flow, balance, "per-share": own["per-share"], count });
          return (
            <>
              <Sheet title={title} periods={periods} groups={groups} />
              <Text size="xs" c="dimmed" className="ruled">
                {isMetrics ? own.onMetrics : own.onStatements}{" "}
                {!isMetrics && <Link to={companyAddress(company.symbol, "report")}>{own.inFull}</Link>}
              </Text>
            </>
          );
        }}
      </Loaded>
    </Panel>
  );
}

function Sheet({ title, periods, groups }: { title: string; periods: Period[]; groups: Rows[] }) {
  const [words, here] = [useWords(), useAddress()];
  const q = here.get("q")?.toLowerCase() ?? "";
  const shown = groups
    .map((group) => ({
      ...group,
      rows: group.rows.filter(({ label, cells }) => cells.some(Boolean) && label.toLowerCase().includes(q)),
    }))
    .filter(({ rows }) => rows.length);
  if (!shown.length) return <Empty title={words.noMatch} />;
  return (
    <div className="sheet-frame">
      <table className="sheet" aria-label={title} data-figures>
        <thead>
          <tr>
            <th>{scaleOf(periods).name}</th>
            {periods.map((period) => (
              <th key={period.periodEnd} scope="col">
                {periodName(period)}
                <small>{period.periodEnd}</small>
              </th>
            ))}
          </tr>
        </thead>
        {shown.map((group) => (
          <tbody key={group.title}>
            <tr className="group">
              <th scope="rowgroup">{group.title}</th>
              <td colSpan={periods.length} />
            </tr>
            {group.rows.map(({ label, note, opens, cells }) => (
              <tr key={label}>
                <th scope="row" title={note}>
                  {label}
                </th>
                {cells.map((cell, at) => (
                  <td key={at}>
                    {cell ? (
                      <Link to={here.with({ ...opens, period: periods[at]?.periodEnd })} preventScrollReset>
                        {cell.text}
                      </Link>
                    ) : (
                      <span className="faint">{NOTHING}</span>
                    )}
                    <i>{cell?.mark}</i>
                  </td>
                ))}
              </tr>
            ))}
          </tbody>
        ))}
      </table>
    </div>
  );
}
