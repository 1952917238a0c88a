/** A search's reply as an array that knows whether it is complete. */

import type { HitList, Reply } from "./protocol.ts";

/** A complete list prints and compares as a plain array. An incomplete one shows its flag. */
export function hitList({ hits, complete, corrections, memories }: Reply<"search">): HitList {
  return Object.defineProperties(hits, {
    complete: { value: complete, enumerable: !complete },
    corrections: { value: corrections },
    memories: { value: memories },
  }) as HitList;
}
