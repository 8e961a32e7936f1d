import { Button } from "@mantine/core";
import { createBrowserRouter, Link, useRouteError } from "react-router";
import { MOUNT, takeTokenFromLink } from "@/api/client";
import { Empty, Failure, Loading } from "@/ui/Loaded";
import { Page } from "@/ui/Page";
import { Shell } from "./Shell";
import { sections } from "./sections";
import { useText } from "./text";

function NotFound() {
  const t = useText();
  return (
    <Page title={t.notFound}>
      <Empty title={t.noSuchPage}>
        <Button component={Link} to="/" variant="default">
          {t.home}
        </Button>
      </Empty>
    </Page>
  );
}

/** Reloading also mends the usual cause: the server was upgraded, and this page's files are gone. */
function Crashed() {
  const error = useRouteError();
  return <Failure error={error instanceof Error ? error : new Error(String(error))} retry={() => location.reload()} />;
}

const pages = sections.flatMap(({ routes }) =>
  Object.entries(routes).map(([path, load]) => ({ path, lazy: async () => ({ Component: (await load()).default }) })),
);

// Before the router reads the address.
takeTokenFromLink();

export const router = createBrowserRouter(
  [
    {
      Component: Shell,
      HydrateFallback: Loading,
      ErrorBoundary: Crashed,
      children: [{ ErrorBoundary: Crashed, children: [...pages, { path: "*", Component: NotFound }] }],
    },
  ],
  { basename: MOUNT || "/" },
);
