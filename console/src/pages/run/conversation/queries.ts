import { keepPreviousData, queryOptions } from "@tanstack/react-query";
import { api, bodyOf, type Page, pageOf, type Shapes } from "@/api/client";
import { POLL_MS, queries } from "@/api/queries";

export type Entry = Shapes["Turn"] | Shapes["ToolUse"] | Shapes["AskedApproval"];

const PER_PAGE = 250;

/** Earlier pages change only when the step starts or stops, so in between only the last one is read again. */
export function conversationQuery(runId: string, step: Shapes["Step"], mostPages: number) {
  const queryKey = ["conversation", runId, step.name, step.fencingToken, step.state, mostPages];
  return queryOptions({
    queryKey,
    async queryFn({ signal }): Promise<Page<Entry>[]> {
      const pages = queries.getQueryData<Page<Entry>[]>(queryKey)?.slice(0, -1) ?? [];
      do {
        const query = { step: step.name, limit: PER_PAGE, cursor: pages.at(-1)?.next };
        pages.push(
          await pageOf(api.GET("/api/runs/{runId}/conversation", { params: { path: { runId }, query }, signal })),
        );
      } while (pages.at(-1)?.next && pages.length < mostPages);
      return pages;
    },
    placeholderData: keepPreviousData,
    refetchInterval: step.state === "running" && POLL_MS,
    gcTime: 0,
  });
}

export const recordQuery = (runId: string, step: string, recordId: string) =>
  queryOptions({
    queryKey: ["record", runId, step, recordId],
    queryFn: () =>
      bodyOf(
        api.GET("/api/runs/{runId}/records/{recordId}", { params: { path: { runId, recordId }, query: { step } } }),
      ),
    gcTime: 0,
  });
