import { notifications } from "@mantine/notifications";
import {
  keepPreviousData,
  QueryCache,
  QueryClient,
  queryOptions,
  useInfiniteQuery,
  useMutation,
  useQuery,
} from "@tanstack/react-query";
import { useState } from "react";
import { ApiError, api, bodyOf, MOUNT, newKey, pageOf, type Shapes, token } from "./client";

/** How often a view that has no event stream looks again. A hidden tab does not. */
export const POLL_MS = 3000;
const DOUBLE_CLICK_MS = 500;

export const queries: QueryClient = new QueryClient({
  defaultOptions: {
    // The server is often on this machine, so whether the browser is online says nothing.
    queries: {
      networkMode: "always",
      retry: (failures, error) => failures < 1 && error instanceof ApiError && (!error.status || error.status >= 500),
    },
    mutations: { networkMode: "always" },
  },
  queryCache: new QueryCache({
    onError(error, query) {
      const isRevoked = error instanceof ApiError && error.status === 401 && query.queryKey[0] !== "me";
      if (isRevoked) void queries.invalidateQueries({ queryKey: ["me"] });
    },
  }),
});

export const meQuery = queryOptions({
  queryKey: ["me"],
  queryFn: () => bodyOf(api.GET("/api/me")).catch(withoutStaleToken),
  staleTime: Infinity,
});

/** A sign-in link's token ends with its server. Whoever needs none must not be locked out by it. */
async function withoutStaleToken(error: unknown): Promise<Shapes["Me"]> {
  if (!(error instanceof ApiError && error.status === 401 && token.get())) throw error;
  const reply = await fetch(`${MOUNT}/api/me`);
  if (!reply.ok) throw error;
  token.forget();
  return reply.json();
}

export const flowsQuery = queryOptions({ queryKey: ["flows"], queryFn: () => bodyOf(api.GET("/api/flows")) });

export const flowQuery = (name: string) =>
  queryOptions({
    queryKey: ["flow", name],
    queryFn: () => bodyOf(api.GET("/api/flows/{name}", { params: { path: { name } } })),
  });

/** In an address, in place of a revision: the text that the version first had. */
export const FIRST_TEXT = "first";

export const versionQuery = (version: string, revision = FIRST_TEXT) =>
  queryOptions({
    queryKey: ["version", version, revision],
    queryFn: () => {
      const query = revision === FIRST_TEXT ? {} : { revision };
      return bodyOf(api.GET("/api/versions/{version}", { params: { path: { version }, query } }));
    },
    staleTime: 60_000,
  });

const ROLES: Shapes["Role"][] = ["viewer", "operator", "admin"];

export function useMay(role: Shapes["Role"]): boolean {
  return ROLES.indexOf(useQuery(meQuery).data?.role ?? "viewer") >= ROLES.indexOf(role);
}

/** A list that is paged by the Link header. A reply is kept under its key, so a late one never replaces a newer. */
export function usePaged<Row>(
  queryKey: readonly unknown[],
  get: (cursor: string | undefined, signal: AbortSignal) => Promise<{ data?: Row[]; response: Response }>,
) {
  return useInfiniteQuery({
    queryKey,
    queryFn: ({ pageParam, signal }) => pageOf(get(pageParam, signal)),
    initialPageParam: undefined as string | undefined,
    getNextPageParam: (last) => last.next,
    select: (data) => data.pages.flatMap((page) => page.rows),
    placeholderData: keepPreviousData,
    // Each look reads every page again, so a long list looks less often.
    refetchInterval: (query) => POLL_MS * (query.state.data?.pages.length ?? 1),
  });
}

/**
 * A change on the server, after which every view is read again. A refusal is a toast, unless a form shows it.
 * `act` gets an idempotency key, which lasts until it succeeds, so trying again after a lost reply repeats nothing.
 */
export function useAction<Result, Given = void>(
  act: (given: Given, key: string) => Promise<Result>,
  { onDone, inForm = false }: { onDone?: (result: Result) => void; inForm?: boolean } = {},
) {
  const [own] = useState(() => ({ key: newKey(), asked: "", busy: new Set<string>() }));
  const textOf = (given: Given) => JSON.stringify(given) ?? "";
  const action = useMutation({
    mutationFn: ({ given, key }: { given: Given; key: string }) => act(given, key),
    onSuccess(result, { given }) {
      own.key = newKey();
      // A quick reply can come between the two clicks of a double click.
      setTimeout(() => own.busy.delete(textOf(given)), DOUBLE_CLICK_MS);
      onDone?.(result);
    },
    onError(error, { given }) {
      own.busy.delete(textOf(given));
      if (error instanceof ApiError && error.status === 409) own.key = newKey();
      if (!inForm) notifications.show({ color: "red", message: error.message, autoClose: 12_000 });
    },
    onSettled: () => void queries.invalidateQueries(),
  });
  const mutate = (given: Given) => {
    // `isPending` is true only from the next render, which a second click does not wait for.
    const asked = textOf(given);
    if (own.busy.has(asked)) return;
    if (asked !== own.asked) own.key = newKey();
    own.busy.add(asked);
    own.asked = asked;
    action.mutate({ given, key: own.key });
  };
  return { ...action, variables: action.variables?.given, mutate };
}
