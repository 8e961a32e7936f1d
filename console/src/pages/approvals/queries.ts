import { queryOptions } from "@tanstack/react-query";
import { api, bodyOf, type Shapes } from "@/api/client";
import { POLL_MS } from "@/api/queries";

export type Approval = Shapes["Approval"];

export const ofApproval = (approvalId: string) => ({ params: { path: { approvalId } } });

export const openCountQuery = queryOptions({
  queryKey: ["approvals", "count"],
  queryFn: () => bodyOf(api.GET("/api/approvals/count")),
  refetchInterval: POLL_MS,
});

export const approvalQuery = (id: string) =>
  queryOptions({
    queryKey: ["approval", id],
    queryFn: () => bodyOf(api.GET("/api/approvals/{approvalId}", ofApproval(id))),
    refetchInterval: ({ state }) => state.data?.state === "open" && POLL_MS,
  });
