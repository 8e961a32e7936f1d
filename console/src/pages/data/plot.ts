import type { Shapes } from "@/api/client";

// Past this, colours repeat and nobody can tell the series apart.
const MOST_SERIES = 8;
// Only such a label tells where in time it belongs: 2026, 202603, 2026-03-01 09:00, 2026-Q1, 2026年3月.
const YEAR_FIRST = /^(19|20)\d\d[-\d\s/.:+TZQWH年月日第季度周]*$/;

export type Rows = Omit<Shapes["DataResult"], "csv">;

export type Plot = {
  type: Shapes["DataChart"]["type"];
  /** The columns that are drawn, and those that they are drawn by. */
  amounts: string[];
  by: string[];
  series: string[];
  points: { x: string; values: (number | null)[] }[];
};

export const cellText = (value: unknown) => (typeof value === "string" ? value : JSON.stringify(value));

/** The server chooses the chart. This gathers its points, and gives nothing where they would mislead. */
export function plotOf({ chart, columns, rows, labels }: Rows): Plot | undefined {
  if (!chart) return;
  const { type, x, y, series: split } = chart;
  const name = (row: unknown[], at: number) => {
    const [text, known] = [row[at] === null ? "NULL" : cellText(row[at]), labels[at] ?? {}];
    return Object.hasOwn(known, text) ? String(known[text]) : text;
  };
  const amount = (value: unknown) => (value == null ? null : Number(cellText(value)));
  const titles = (places: number[]) => places.map((at) => columns[at] ?? "");
  let series = titles(y);
  let points = rows.map((row) => ({ x: name(row, x), values: y.map((at) => amount(row[at])) }));
  if (split !== null) {
    series = [...new Set(rows.map((row) => name(row, split)))];
    const pairs = new Set(rows.map((row) => JSON.stringify([name(row, x), name(row, split)])));
    if (series.length > MOST_SERIES || pairs.size < rows.length) return;
    points = [...Map.groupBy(rows, (row) => name(row, x))].map(([place, own]) => ({
      x: place,
      values: series.map((each) => amount(own.find((row) => name(row, split) === each)?.[y[0] ?? 0])),
    }));
  }
  // Time runs to the right, whatever the query ordered by. Other labels, such as months 12 and 1, keep its order.
  if (type === "line" && points.every((point) => YEAR_FIRST.test(point.x)))
    points.sort((a, b) => a.x.localeCompare(b.x, "en", { numeric: true }));
  return { type, amounts: titles(y), by: titles(split === null ? [x] : [x, split]), series, points };
}
