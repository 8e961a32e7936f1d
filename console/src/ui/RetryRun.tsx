import { Button } from "@mantine/core";
import { RotateCw } from "lucide-react";
import { api, keyed } from "@/api/client";
import { useAction, useMay } from "@/api/queries";

/** For a top-level run in error. */
export function RetryRun({ runId, label }: { runId: string; label: string }) {
  const retry = useAction((_, key) =>
    api.POST("/api/runs/{runId}/retry", { params: { path: { runId } }, ...keyed(key) }),
  );
  return (
    useMay("operator") && (
      <Button
        size="xs"
        variant="default"
        leftSection={<RotateCw />}
        loading={retry.isPending}
        onClick={() => retry.mutate()}
      >
        {label}
      </Button>
    )
  );
}
