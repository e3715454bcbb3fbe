// The dashboard's HTTP client. Every failure is an ApiError whose message is suitable for display.

const BASE_URL = new URL("../..", import.meta.url);
const DEFAULT_TIMEOUT_MS = 30_000;

export class ApiError extends Error {
  /** `status` is null if no complete response arrived. */
  constructor(status, message) {
    super(message);
    this.status = status;
  }

  /** Whether a write may have been applied despite the error. */
  get isOutcomeUnknown() {
    return this.status === null || this.status >= 500;
  }
}

/** `body` is JSON text. `parse` converts the response's text. Null values in `query` are omitted. */
export async function sendRequest(
  method,
  path,
  { query = {}, body, timeoutMs = DEFAULT_TIMEOUT_MS, parse = JSON.parse } = {},
) {
  const url = new URL(path, BASE_URL);
  url.search = new URLSearchParams(Object.entries(query).filter(([, value]) => value != null));
  let response, text;
  try {
    response = await fetch(url, { method, body, signal: AbortSignal.timeout(timeoutMs) });
    text = await response.text();
  } catch {
    throw new ApiError(null, "the server is not responding");
  }
  let content;
  try {
    content = parse(text);
  } catch {
    // A proxy's error page or sign-in page is not JSON.
  }
  if (response.ok && content !== undefined) return content;
  const fallbackMessage = `the server sent an unexpected response (HTTP ${response.status})`;
  throw new ApiError(response.status, typeof content?.detail === "string" ? content.detail : fallbackMessage);
}
