import { Anchor } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { Link } from "react-router";
import { api, pageOf } from "@/api/client";
import { POLL_MS } from "@/api/queries";
import type { Run } from "@/api/runs";
import { address } from "@/ui/address";
import { SteadyCards } from "./ApprovalCard";
import { useText } from "./text";

const AT_ONCE = 3;

/** What a run, or one of its steps, is asking now. */
export function ApprovalsOfRun({ run, step }: { run: Run; step?: string }) {
  const t = useText();
  const { data } = useQuery({
    queryKey: ["run", run.id, "approvals", step],
    queryFn: () => pageOf(api.GET("/api/approvals", { params: { query: { run: run.id, step, limit: AT_ONCE } } })),
    refetchInterval: !run.endedAt && POLL_MS,
  });
  return (
    <>
      {data && <SteadyCards approvals={data.rows} />}
      {data?.next && (
        <Anchor component={Link} to={address("/approvals", { run: run.id })}>
          {t.seeAll}
        </Anchor>
      )}
    </>
  );
}
