import { queryOptions } from "@tanstack/react-query";
import { api, bodyOf } from "@/api/client";
import { POLL_MS } from "@/api/queries";

const DAYS_OF_SPEND = 14;
// Summing the ledger costs more than the other looks.
const SPEND_POLL_MS = 15_000;

function polled<T>(name: string, get: () => Promise<{ data?: T }>, refetchInterval = POLL_MS) {
  return queryOptions({ queryKey: ["overview", name], queryFn: () => bodyOf(get()), refetchInterval });
}

/** In UTC, as the ledger's are. */
export function spendDays(): string[] {
  return Array.from({ length: DAYS_OF_SPEND }, (_, ago) =>
    new Date(Date.now() - ago * 86_400_000).toISOString().slice(0, 10),
  ).reverse();
}

export const recentQuery = polled("runs", () => api.GET("/api/runs", { params: { query: { limit: 8 } } }));
export const summaryQuery = polled("tasks", () => api.GET("/api/workflows/summary"));
export const deadQuery = polled("dead", () =>
  api.GET("/api/workflows", { params: { query: { status: "DEAD_LETTER", unresolved: true, limit: 5 } } }),
);
export const recoveriesQuery = polled("recoveries", () =>
  api.GET("/api/recoveries", { params: { query: { limit: 6 } } }),
);
export const workersQuery = polled("workers", () => api.GET("/api/workers"));
export const spendQuery = polled(
  "spend",
  () => api.GET("/api/spend", { params: { query: { since: spendDays()[0] } } }),
  SPEND_POLL_MS,
);
