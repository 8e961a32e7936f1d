import { Box, Button, SimpleGrid, Text } from "@mantine/core";
import { useMutation } from "@tanstack/react-query";
import { Download } from "lucide-react";
import { lazy, Suspense, useMemo } from "react";
import { count } from "@/text/format";
import { DataTable } from "@/ui/DataTable";
import { Empty, Refusal } from "@/ui/Loaded";
import { Panel } from "@/ui/Page";
import { saveFile } from "@/ui/Value";
import { cellText, plotOf, type Rows } from "./plot";
import { useText } from "./text";

const ResultChart = lazy(() => import("./ResultChart"));
const [MOST_CELL_CHARACTERS, MOST_COLUMNS_BESIDE_A_CHART] = [300, 4];

type Props = { result: Rows; csv: () => Promise<Blob> };

function Cell({ value, labels }: { value: unknown; labels?: Record<string, string> | null }) {
  if (value === null) return <span className="faint">NULL</span>;
  const text = cellText(value);
  return (
    <span className="cell">
      {text.length > MOST_CELL_CHARACTERS ? `${text.slice(0, MOST_CELL_CHARACTERS)}…` : text}
      {labels && Object.hasOwn(labels, text) && <span className="faint"> ({labels[text]})</span>}
    </span>
  );
}

export function Result({ result, csv }: Props) {
  const t = useText();
  const { columns, rows, labels, truncated, totalRows } = result;
  const plot = useMemo(() => plotOf(result), [result]);
  const download = useMutation({ mutationFn: async () => saveFile("result.csv", await csv()) });
  const [shown, total] = [count(rows.length), count(totalRows)];
  const size = truncated ? (totalRows === null ? t.uncounted(shown) : t.truncated(shown, total)) : t.rows(shown);
  const caption = plot
    ? `${t.plotted(plot.amounts.join(", "), plot.by.join(", "))}${truncated ? ` · ${size}` : ""}`
    : "";
  const actions = (
    <>
      <span style={{ color: truncated ? "var(--waiting)" : "var(--faint)" }}>{size}</span>
      <Button
        size="xs"
        variant="default"
        leftSection={<Download />}
        loading={download.isPending}
        onClick={() => download.mutate()}
      >
        {t.csv}
      </Button>
    </>
  );
  return (
    <SimpleGrid cols={{ base: 1, lg: plot && columns.length <= MOST_COLUMNS_BESIDE_A_CHART ? 2 : 1 }}>
      <Panel title={t.result} actions={actions}>
        <Refusal error={download.error} />
        {rows.length ? (
          <DataTable
            label={t.result}
            rows={rows}
            minWidth={0}
            maxHeight={400}
            columns={columns.map((title, at) => ({
              title,
              numeric: !labels[at] && rows.every((row) => row[at] === null || typeof row[at] === "number"),
              cell: (row: unknown[]) => <Cell value={row[at]} labels={labels[at]} />,
            }))}
          />
        ) : (
          <Empty title={t.noRows} />
        )}
      </Panel>
      {plot && (
        <Panel title={t.chart}>
          <Box p="sm" mih={284}>
            <Text size="sm" fw={500} ta="center" className="prose">
              {caption}
            </Text>
            <Suspense>
              <ResultChart plot={plot} label={caption} />
            </Suspense>
          </Box>
        </Panel>
      )}
    </SimpleGrid>
  );
}
