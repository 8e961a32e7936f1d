import { keepPreviousData, queryOptions, useQuery } from "@tanstack/react-query";
import { api, bodyOf, type Shapes } from "@/api/client";
import { POLL_MS } from "@/api/queries";
import { useLanguage } from "@/text/language";

export type Company = Shapes["CompanyOverview"];
export type Citation = Shapes["Citation"];
export type Glossary = Shapes["ResearchGlossary"];

export function companyAddress(symbol: string, view = ""): string {
  return `/research/${encodeURIComponent(symbol)}${view && `/${view}`}`;
}

export const companiesQuery = queryOptions({
  queryKey: ["research", "companies"],
  queryFn: () => bodyOf(api.GET("/api/research/companies")),
});

export const watchlistQuery = queryOptions({
  queryKey: ["research", "watchlist"],
  queryFn: () => bodyOf(api.GET("/api/research/watchlist")),
});

export const companyQuery = (symbol: string) =>
  queryOptions({
    queryKey: ["research", "company", symbol],
    queryFn: () => bodyOf(api.GET("/api/research/companies/{symbol}", { params: { path: { symbol } } })),
    staleTime: POLL_MS,
  });

/** What is read of a company changes only with a run, so it is kept under the latest run's id. */
function ofRun<T>({ symbol, runId }: Company, key: unknown[], call: () => Promise<{ data?: T }>) {
  return queryOptions({
    queryKey: ["research-run", symbol, runId, ...key],
    queryFn: () => bodyOf(call()),
    staleTime: Infinity,
  });
}

const pinned = ({ symbol, version }: Company) => ({ params: { path: { symbol }, query: { version } } });

export const metricsQuery = (company: Company) =>
  ofRun(company, ["metrics"], () => api.GET("/api/research/companies/{symbol}/metrics", pinned(company)));

export const signalsQuery = (company: Company) =>
  ofRun(company, ["signals"], () => api.GET("/api/research/companies/{symbol}/signals", pinned(company)));

export const timelineQuery = (company: Company) =>
  ofRun(company, ["timeline"], () => api.GET("/api/research/companies/{symbol}/timeline", pinned(company)));

export const graphQuery = (company: Company) =>
  ofRun(company, ["graph"], () => api.GET("/api/research/companies/{symbol}/graph", pinned(company)));

export const pricesQuery = (company: Company) =>
  ofRun(company, ["prices"], () =>
    api.GET("/api/research/companies/{symbol}/prices", { params: { path: { symbol: company.symbol } } }),
  );

export const versionsQuery = (company: Company) =>
  queryOptions({
    // A run as of a day adds a version and leaves the company as it is.
    queryKey: ["research", "versions", company.symbol, company.runId],
    queryFn: () =>
      bodyOf(api.GET("/api/research/companies/{symbol}/reports", { params: { path: { symbol: company.symbol } } })),
  });

export const layoutQuery = (company: Company, version: number | undefined, run?: string) =>
  ofRun(company, ["layout", version, run], () =>
    api.GET("/api/research/companies/{symbol}/layout", {
      params: { path: { symbol: company.symbol }, query: { version, run } },
    }),
  );

export const diffQuery = (company: Company, before: number, after: number) =>
  ofRun(company, ["diff", before, after], () =>
    api.GET("/api/research/companies/{symbol}/diff", {
      params: { path: { symbol: company.symbol }, query: { before, after } },
    }),
  );

export const passageQuery = (company: Company, cited: Citation, version: number | undefined) =>
  ofRun(company, ["passage", cited, version], () =>
    api.GET("/api/research/companies/{symbol}/passage", {
      params: { path: { symbol: company.symbol }, query: { ...cited, version } },
    }),
  );

export const evidenceQuery = (company: Company, q: string, limit: number) =>
  ofRun(company, ["evidence", q, limit], () =>
    api.GET("/api/research/companies/{symbol}/evidence", {
      params: { path: { symbol: company.symbol }, query: { q, limit } },
    }),
  );

/** A report names things in its own language. These are the names in the reader's. */
export function useGlossary() {
  const language = useLanguage();
  return useQuery({
    queryKey: ["research-glossary", language],
    queryFn: () => bodyOf(api.GET("/api/research/glossary", { params: { query: { language } } })),
    staleTime: Infinity,
    placeholderData: keepPreviousData,
  });
}

/** What every view of a company is given. */
export type ViewProps = { company: Company; glossary: Glossary };
