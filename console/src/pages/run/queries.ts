import { keepPreviousData, queryOptions } from "@tanstack/react-query";
import { api, bodyOf, pageOf, type Shapes } from "@/api/client";

export const CHILDREN_AT_ONCE = 200;

export const attemptsQuery = (runId: string, step: Shapes["Step"]) =>
  queryOptions({
    queryKey: ["run", runId, "attempts", step.name, step.state, step.attempts],
    queryFn: () =>
      bodyOf(
        api.GET("/api/runs/{runId}/attempts", {
          params: { path: { runId }, query: { step: step.name, calls: false } },
        }),
      ),
    placeholderData: keepPreviousData,
  });

export type ChildFilter = { q?: string; state?: Shapes["RunState"]; deep?: boolean; cursor?: string };

export const childrenQuery = (runId: string, filter: ChildFilter = {}) =>
  queryOptions({
    queryKey: ["children", runId, filter],
    queryFn: ({ signal }) =>
      pageOf(
        api.GET("/api/runs/{runId}/children", {
          params: { path: { runId }, query: { ...filter, limit: CHILDREN_AT_ONCE } },
          signal,
        }),
      ),
  });

type Fault = Shapes["StoredError"] | null;
export type Origin = { runId: string; step: string; error: NonNullable<Fault> };

const failedChild = (error: Fault) =>
  error?.type === "ChildFailed" ? error.message?.match(/\(run (\w{26})\) failed/)?.[1] : undefined;

async function originOf(given: Fault): Promise<Origin | null> {
  const runId = failedChild(given);
  if (!runId) return null;
  const query = { payloads: false };
  const { error } = await bodyOf(api.GET("/api/runs/{runId}", { params: { path: { runId }, query } }));
  return (await originOf(error)) ?? (error?.step ? { runId, step: error.step, error } : null);
}

/** For an error that only passes on a child run's: the step, at any depth, where it began. */
export const originQuery = (error: Fault) =>
  queryOptions({ queryKey: ["origin", error?.message], queryFn: () => originOf(error), enabled: !!failedChild(error) });
