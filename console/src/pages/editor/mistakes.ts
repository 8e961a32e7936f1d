import { useState } from "react";
import type { Path } from "./draft";

/** What was typed in a field and could not go into the YAML. With no `step`, the field is the flow's own. */
export type Mistake = { step?: string; path: Path; label: string; text: string; error: string };
type Place = Pick<Mistake, "step" | "path">;

export type Mistakes = ReturnType<typeof useMistakes>;

const isAt = (place: Place) => (each: Mistake) =>
  each.step === place.step && JSON.stringify(each.path) === JSON.stringify(place.path);

/** They are kept apart from the fields, so that opening another step neither loses nor hides them. */
export function useMistakes() {
  const [all, setAll] = useState<Mistake[]>([]);
  const without = (list: Mistake[], place: Place) => list.filter((each) => !isAt(place)(each));
  return {
    all,
    at: (place: Place) => all.find(isAt(place)),
    note: (mistake: Mistake) => setAll((was) => [...without(was, mistake), mistake]),
    forget: (place: Place) => setAll((was) => without(was, place)),
    forgetAll: () => setAll([]),
    forgetStep: (step: string) => setAll((was) => was.filter((each) => each.step !== step)),
    renameStep: (step: string, to: string) =>
      setAll((was) => was.map((each) => (each.step === step ? { ...each, step: to } : each))),
  };
}
