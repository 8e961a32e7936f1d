import "@mantine/core/styles.css";
import "@mantine/notifications/styles.css";
import "./shell/console.css";

import { MantineProvider } from "@mantine/core";
import { Notifications } from "@mantine/notifications";
import { QueryClientProvider } from "@tanstack/react-query";
import { StrictMode } from "react";
import { createRoot } from "react-dom/client";
import { RouterProvider } from "react-router/dom";
import { takeTokenFromLink, token } from "./api/client";
import { queries } from "./api/queries";
import { router } from "./shell/router";
import { colours, theme } from "./shell/theme";

token.onChange(() => void queries.resetQueries());
addEventListener("hashchange", () => takeTokenFromLink() && void queries.resetQueries());

createRoot(document.getElementById("root") as HTMLElement).render(
  <StrictMode>
    <MantineProvider theme={theme} cssVariablesResolver={colours} defaultColorScheme="auto">
      <Notifications />
      <QueryClientProvider client={queries}>
        <RouterProvider router={router} />
      </QueryClientProvider>
    </MantineProvider>
  </StrictMode>,
);
