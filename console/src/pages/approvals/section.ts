import { Inbox } from "lucide-react";
import type { Section } from "@/shell/sections";
import { OpenCount } from "./OpenCount";

export default {
  entry: { to: "/approvals", label: ["Approvals", "审批"], icon: Inbox, order: 5, Count: OpenCount },
  routes: { "/approvals": () => import("./Approvals") },
} satisfies Section;
