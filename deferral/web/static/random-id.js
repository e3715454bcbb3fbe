/** Avoids crypto.randomUUID(), which is unavailable on a page served over plain HTTP. */
export const generateId = () =>
  [...crypto.getRandomValues(new Uint32Array(3))].map((value) => value.toString(36)).join("");
