import { Button, Group, SegmentedControl } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { Link } from "react-router";
import { api } from "@/api/client";
import { flowsQuery, usePaged } from "@/api/queries";
import { useWords } from "@/text/words";
import { useAddress } from "@/ui/address";
import { LoadMore } from "@/ui/DataTable";
import { Filter } from "@/ui/filters";
import { Empty, Loaded } from "@/ui/Loaded";
import { Page, Panel } from "@/ui/Page";
import { ApprovalCard, SteadyCards } from "./ApprovalCard";
import { approvalQuery } from "./queries";
import { useText } from "./text";

const AT_ONCE = 25;

export default function Approvals() {
  const [t, words, here] = [useText(), useWords(), useAddress()];
  const [id, flow, run] = [here.get("id"), here.get("flow"), here.get("run")];
  const [state, flows] = [here.get("state") === "all" ? "all" : "open", useQuery(flowsQuery).data] as const;
  if (id) return <One id={id} />;
  return (
    <Page title={t.title}>
      <Group gap="xs">
        <SegmentedControl
          aria-label={words.state}
          value={state}
          onChange={(chosen) => here.set({ state: chosen === "all" ? chosen : null })}
          data={[
            { value: "open", label: t.inbox },
            { value: "all", label: t.history },
          ]}
        />
        <Filter name="flow" label={words.anyFlow} data={flows?.map(({ name }) => name) ?? []} />
        {run && (
          <Button variant="default" onClick={() => here.set({ run: null })}>
            {words.clearFilters}
          </Button>
        )}
      </Group>
      <List key={[state, flow, run].join()} state={state} flow={flow} run={run} />
    </Page>
  );
}

function List({ state, flow, run }: { state: "open" | "all"; flow?: string; run?: string }) {
  const [t, words, isInbox] = [useText(), useWords(), state === "open"];
  const query = { state, flow, run, order: isInbox ? "oldest" : "newest", limit: AT_ONCE } as const;
  const approvals = usePaged(["approvals", query], (cursor, signal) =>
    api.GET("/api/approvals", { params: { query: { ...query, cursor } }, signal }),
  );
  const empty = (
    <Panel>
      <Empty title={flow || run ? words.noMatch : isInbox ? t.none : t.noneEver} hint={t.noneHint} />
    </Panel>
  );
  return (
    <>
      <Loaded query={approvals}>{(rows) => <SteadyCards approvals={rows} empty={empty} />}</Loaded>
      <LoadMore query={approvals} />
    </>
  );
}

function One({ id }: { id: string }) {
  const t = useText();
  return (
    <Page
      title={t.title}
      actions={
        <Button component={Link} to="/approvals" variant="default">
          {t.seeAll}
        </Button>
      }
    >
      <Loaded query={useQuery(approvalQuery(id))}>{(one) => <ApprovalCard key={one.id} approval={one} />}</Loaded>
    </Page>
  );
}
