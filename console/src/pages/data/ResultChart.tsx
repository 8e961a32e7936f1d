import { Legend, Pie, PieChart, ResponsiveContainer, Tooltip } from "recharts";
import { Chart, COLOURS, TOOLTIP } from "@/ui/Chart";
import type { Plot } from "./plot";

const HEIGHT = 260;

/** As the table has it: a ratio of 0.0004 must not read as 0. Fifteen digits drop the noise in an axis's steps. */
const plain = (value: unknown) => String(Number(Number(value).toPrecision(15)));

export default function ResultChart({ plot: { type, series, points }, label }: { plot: Plot; label: string }) {
  if (type !== "pie") {
    const drawn = series.map((name, at) => ({ name, y: ({ values }: Plot["points"][number]) => values[at] ?? null }));
    return (
      <Chart kind={type} label={label} height={HEIGHT} rows={points} x={({ x }) => x} series={drawn} format={plain} />
    );
  }
  const slices = points.map(({ x, values }, at) => ({ name: x, value: values[0], fill: COLOURS[at % COLOURS.length] }));
  return (
    <ResponsiveContainer height={HEIGHT}>
      <PieChart aria-label={label}>
        <Pie
          data={slices}
          dataKey="value"
          innerRadius="45%"
          outerRadius="75%"
          stroke="var(--surface)"
          label={({ value }) => plain(value)}
          isAnimationActive={false}
        />
        <Tooltip formatter={plain} contentStyle={TOOLTIP} />
        <Legend iconSize={10} itemSorter={null} />
      </PieChart>
    </ResponsiveContainer>
  );
}
