import { useQuery } from "@tanstack/react-query";
import { count } from "@/text/format";
import { openCountQuery } from "./queries";

export function OpenCount() {
  const open = useQuery(openCountQuery).data?.count;
  return (
    !!open && (
      <span className="state nav-count" data-tone="waiting">
        {count(open)}
      </span>
    )
  );
}
