import { Button, Group, Text } from "@mantine/core";
import { Play } from "lucide-react";
import { useState } from "react";
import { api, bodyOf } from "@/api/client";
import { useAction } from "@/api/queries";
import { useAddress } from "@/ui/address";
import { CodeField } from "@/ui/forms";
import { Refusal } from "@/ui/Loaded";
import { Panel } from "@/ui/Page";
import { ofSource, SAMPLE } from "./queries";
import { Result } from "./Result";
import { useText } from "./text";

// Servers and proxies refuse much longer addresses.
const MOST_IN_ADDRESS = 4000;
const EXAMPLE = "SELECT status, count(*) AS orders FROM orders GROUP BY status";

/** The address keeps the query. Opening it runs nothing, since anyone can write a link. */
export function OwnSql({ source }: { source: string }) {
  const [t, here] = [useText(), useAddress()];
  const [sql, setSql] = useState(here.get("sql") ?? (source === SAMPLE ? EXAMPLE : ""));
  const query = useAction(
    (text: string) => bodyOf(api.POST("/api/data/sources/{name}/sql", { ...ofSource(source), body: { sql: text } })),
    { inForm: true },
  );
  const result = query.data;
  const run = () => {
    if (!sql.trim() || query.isPending) return;
    here.set({ source, sql: encodeURIComponent(sql.toWellFormed()).length <= MOST_IN_ADDRESS ? sql : null });
    query.mutate(sql);
  };
  return (
    <>
      <Panel padded>
        <CodeField
          aria-label="SQL"
          placeholder="SELECT …"
          minRows={4}
          value={sql}
          onText={setSql}
          onKeyDown={({ key, ctrlKey, metaKey }) => key === "Enter" && (ctrlKey || metaKey) && run()}
        />
        <Group justify="space-between">
          <Text size="sm" c="dimmed">
            {t.sqlHint}
          </Text>
          <Button leftSection={<Play />} loading={query.isPending} disabled={!sql.trim()} onClick={run}>
            {t.runSql}
          </Button>
        </Group>
        <Refusal error={query.error} />
      </Panel>
      {result && <Result result={result} csv={async () => new Blob([result.csv], { type: "text/csv" })} />}
    </>
  );
}
