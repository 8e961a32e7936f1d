import { Anchor, Button, Text } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { Plus } from "lucide-react";
import { useState } from "react";
import { Link } from "react-router";
import { api, bodyOf } from "@/api/client";
import { flowsQuery, useMay } from "@/api/queries";
import { count } from "@/text/format";
import { useWords } from "@/text/words";
import { flowAddress, useAddress } from "@/ui/address";
import { DataTable } from "@/ui/DataTable";
import { SearchBox } from "@/ui/filters";
import { Empty, Loaded } from "@/ui/Loaded";
import { Page, Panel } from "@/ui/Page";
import { When } from "@/ui/time";
import { StartDialog } from "./StartDialog";
import { useText } from "./text";

export default function Flows() {
  const [t, words, mayStart, mayEdit] = [useText(), useWords(), useMay("operator"), useMay("admin")];
  const wanted = useAddress().get("q")?.toLowerCase() ?? "";
  const schedules = useQuery({ queryKey: ["schedules"], queryFn: () => bodyOf(api.GET("/api/schedules")) }).data;
  const nextRun = (flow: string) =>
    schedules
      ?.filter((each) => each.flow === flow)
      .map((each) => each.nextAt)
      .sort()[0] ?? null;
  const [starting, setStarting] = useState<string>();
  return (
    <Page
      title={t.title}
      actions={
        mayEdit && (
          <Button component={Link} to="/editor" leftSection={<Plus />}>
            {t.newFlow}
          </Button>
        )
      }
    >
      <SearchBox name="q" label={t.search} maw={380} />
      <Panel>
        <Loaded query={useQuery(flowsQuery)} empty={<Empty title={t.noFlows} hint={t.noFlowsHint} />}>
          {(flows) => {
            const rows = flows.filter((flow) => flow.name.toLowerCase().includes(wanted));
            if (!rows.length) return <Empty title={words.noMatch} />;
            return (
              <DataTable
                label={t.title}
                rows={rows}
                rowKey={(flow) => flow.name}
                minWidth={640}
                opens
                columns={[
                  {
                    title: words.name,
                    width: "35%",
                    cell: ({ name }) => (
                      <Anchor component={Link} to={flowAddress(name)} fw={500}>
                        {name}
                      </Anchor>
                    ),
                  },
                  {
                    title: t.writtenIn,
                    cell: ({ editable, startable, problem, renamedTo }) => {
                      if (problem)
                        return (
                          <Text span inherit c="var(--bad)" title={problem}>
                            {t.unusable}
                          </Text>
                        );
                      if (editable || startable) return editable ? "YAML" : "Python";
                      return <span className="faint">{renamedTo ? t.renamed(renamedTo) : t.elsewhere}</span>;
                    },
                  },
                  {
                    title: words.version,
                    cell: (flow) => <span className="mono faint">{flow.version?.slice(0, 8)}</span>,
                  },
                  { title: words.steps, numeric: true, cell: (flow) => count(flow.stepCount) },
                  { title: t.nextRun, numeric: true, cell: (flow) => <When at={nextRun(flow.name)} /> },
                  mayStart && {
                    title: words.actions,
                    numeric: true,
                    cell: (flow) =>
                      flow.startable && (
                        <Button size="compact-xs" variant="light" onClick={() => setStarting(flow.name)}>
                          {t.start}
                        </Button>
                      ),
                  },
                ]}
              />
            );
          }}
        </Loaded>
      </Panel>
      {starting && <StartDialog name={starting} onClose={() => setStarting(undefined)} />}
    </Page>
  );
}
