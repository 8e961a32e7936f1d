import { Table } from "@mantine/core";

/** A passage of a document. A paragraph with tabs is a table, in which a blank cell must keep its column. */
export function PassageText({ text }: { text: string }) {
  return text.split("\n\n").map((part, at) => (
    <div key={at} className="prose" style={{ marginTop: at ? 8 : 0 }}>
      {part.includes("\t") ? <Cells rows={part.split("\n").map((line) => line.split("\t"))} /> : part}
    </div>
  ));
}

function Cells({ rows }: { rows: string[][] }) {
  const width = Math.max(...rows.map((row) => row.length));
  const data = { body: rows.map((row) => Array.from({ length: width }, (_, at) => row[at] ?? "")) };
  return <Table data={data} verticalSpacing={2} w="auto" style={{ overflowWrap: "normal" }} />;
}
