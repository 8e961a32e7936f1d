import { Group, Text } from "@mantine/core";
import { Link } from "react-router";
import type { Shapes } from "@/api/client";
import { Notice } from "@/ui/Page";
import { Cite, Claim, usePassageAddress } from "./citations";
import { STANCES } from "./text";

type Layout = Shapes["ReportLayout"];

export const headingId = (text: string) => text.toLowerCase().replace(/[^\p{L}\p{N}]+/gu, "-");

/** One piece of a report. The server arranges them, as it does for an export. */
export function Block(props: { block: Layout["blocks"][number]; frame: Layout["frame"]; version?: number }) {
  const { block, frame, version } = props;
  switch (block.kind) {
    case "heading":
      return block.level === 2 ? <h2 id={headingId(block.text)}>{block.text}</h2> : <h3>{block.text}</h3>;
    case "note":
      return (
        <Text size="xs" c="dimmed" className="prose">
          {block.text}
        </Text>
      );
    case "verdict":
      return (
        <Group gap="sm">
          <b className="verdict" data-tone={STANCES[block.stance].tone}>
            {block.label}
          </b>
          <span className="faint">{block.details}</span>
        </Group>
      );
    case "aside":
      return (
        <Notice tone="waiting">
          <b>{block.title}</b>
          <ul className="gaps">
            {block.lines.map((line, at) => (
              <li key={at}>{line}</li>
            ))}
          </ul>
        </Notice>
      );
    case "claims":
      return block.claims.map((claim, at) => <Claim key={at} claim={claim} version={version} />);
    case "charts":
      return (
        <div className="drawings">
          {block.charts.map((chart) => (
            <Drawing key={chart.title} chart={chart} frame={frame} />
          ))}
        </div>
      );
    case "table":
      return <Table table={block} version={version} />;
  }
}

function Table({ table, version }: { table: Shapes["ReportTable"]; version?: number }) {
  const to = usePassageAddress(version);
  return (
    <div className="sheet-frame">
      <table className="sheet" data-figures={table.holdsFigures || undefined}>
        <thead>
          <tr>
            <th>{table.corner}</th>
            {table.columns.map(([name, more], at) => (
              <th key={at} scope="col">
                {name}
                <small>{more}</small>
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {table.rows.map(({ label, note, citations, cells, indent, isTotal }, row) =>
            cells.length ? (
              <tr key={row} data-total={isTotal || undefined}>
                <th scope="row" data-indent={indent || undefined}>
                  {label} <Cite citations={citations} version={version} />
                  <small>{note}</small>
                </th>
                {cells.map(({ text, mark, source, citation }, at) => (
                  <td key={at} title={source || undefined}>
                    {citation ? (
                      <Link to={to(citation)} preventScrollReset>
                        {text}
                      </Link>
                    ) : (
                      text
                    )}
                    <i>{mark}</i>
                  </td>
                ))}
              </tr>
            ) : (
              <tr key={row} className="group">
                <th data-indent={indent || undefined}>{label}</th>
                <td colSpan={table.columns.length} />
              </tr>
            ),
          )}
        </tbody>
      </table>
    </div>
  );
}

const colour = (series: number) => `var(--series-${series})`;

function Drawing({ chart, frame }: { chart: Shapes["ReportChart"]; frame: Layout["frame"] }) {
  return (
    <figure>
      <figcaption>
        <b>{chart.title}</b>
        <span>
          {chart.legend.map((name, at) => (
            <small key={name}>
              <i style={{ background: colour(at) }} /> {name}
            </small>
          ))}
        </span>
      </figcaption>
      <svg viewBox={`0 0 ${frame.width} ${frame.height}`} role="img" aria-label={chart.title}>
        {chart.levels.map(({ at: y, label }) => (
          <g key={y}>
            <line
              x1={frame.left}
              x2={frame.right}
              y1={y}
              y2={y}
              stroke={`var(--${y === chart.zero ? "faint" : "line"})`}
            />
            <text x={frame.left - 6} y={y + 4} textAnchor="end">
              {label}
            </text>
          </g>
        ))}
        {chart.columns.map(({ at: x, label }) => (
          <text key={x} x={x} y={frame.bottom + 17} textAnchor="middle">
            {label}
          </text>
        ))}
        {chart.bars.map(({ series, title, ...box }, at) => (
          <rect key={at} fill={colour(series)} rx={1} {...box}>
            <title>{title}</title>
          </rect>
        ))}
        {chart.paths.map((path, at) => (
          <path key={at} d={path} stroke={colour(at)} strokeWidth={chart.legend.length ? 2.5 : 1.2} />
        ))}
      </svg>
    </figure>
  );
}
