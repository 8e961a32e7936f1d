import { keepPreviousData, queryOptions } from "@tanstack/react-query";
import { useNavigate } from "react-router";
import { api, bodyOf, keyed, type Shapes } from "@/api/client";
import { useAction } from "@/api/queries";
import section from "./section";

export const SAMPLE = "sample";

export const ofSource = (name: string) => ({ params: { path: { name } } });
export const ofQuestion = (runId: string) => ({ params: { path: { run_id: runId } } });

export const sourcesQuery = queryOptions({
  queryKey: ["data", "sources"],
  queryFn: () => bodyOf(api.GET("/api/data/sources")),
});

export const modelQuery = queryOptions({
  queryKey: ["data", "model"],
  queryFn: () => bodyOf(api.GET("/api/data/model")),
});

/** It is read again whenever its run comes to a stand, and when it goes on. An admin may also hide what it read. */
export const questionQuery = ({ id, state, lastEvent }: Shapes["RunSummary"]) =>
  queryOptions({
    queryKey: ["data", "question", id, state === "running" || lastEvent],
    queryFn: () => bodyOf(api.GET("/api/data/questions/{run_id}", ofQuestion(id))),
    placeholderData: keepPreviousData,
  });

export function useAsking(source: string) {
  const navigate = useNavigate();
  return useAction(
    (question: string, key: string) =>
      bodyOf(
        api.POST("/api/data/sources/{name}/questions", { ...ofSource(source), body: { question }, ...keyed(key) }),
      ),
    { inForm: true, onDone: ({ runId }) => navigate(section.ofRuns.to(runId)) },
  );
}
