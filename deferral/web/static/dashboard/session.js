// The signed-in principal. It dispatches "change" when that changes, also by a sign-in in another tab.

import { sendRequest } from "./api.js";

const UNAUTHENTICATED = 401;
const PRINCIPAL_MISMATCH = 412;

export class Session extends EventTarget {
  /** Undefined until the first response, and null while signed out. */
  principal = undefined;
  usesTokens = null;
  /** The reason that the last sign-in ended or was rejected. */
  signInError = null;
  signOutError = null;
  #refreshCount = 0;

  /** Send a request that the server rejects unless it is from `principal`. */
  async sendRequest(method, path, options = {}) {
    const expected = { expected_principal: this.principal?.name, expected_admin: this.principal?.admin };
    try {
      return await sendRequest(method, path, { ...options, query: { ...options.query, ...expected } });
    } catch (error) {
      if ([UNAUTHENTICATED, PRINCIPAL_MISMATCH].includes(error.status)) await this.refresh();
      throw error;
    }
  }

  async refresh(timeoutMs) {
    const refreshNumber = ++this.#refreshCount;
    const principal = await sendRequest("GET", "api/me", { timeoutMs }).catch((error) => {
      if (error.status !== UNAUTHENTICATED) throw error;
      return null;
    });
    const getIdentity = (value) => value && `${value.admin} ${value.name}`;
    if (getIdentity(principal) === getIdentity(this.principal)) return;
    const { by_token, error } = await sendRequest("GET", "api/sign-in", { timeoutMs });
    // A later refresh may have sent a newer cookie.
    if (refreshNumber !== this.#refreshCount) return;
    this.usesTokens = by_token;
    const reason = this.signInError ?? error ?? (this.principal ? "your session has ended" : null);
    this.#setPrincipal(principal, principal ? null : reason);
  }

  async signIn(token) {
    try {
      await sendRequest("POST", "login", { body: JSON.stringify({ token }) });
      await this.refresh();
    } catch (error) {
      this.signInError = error.message;
    }
  }

  async signOut() {
    try {
      await sendRequest("POST", "logout");
      this.#refreshCount++;
      this.#setPrincipal(null, null);
    } catch (error) {
      this.signOutError = `you are still signed in, because ${error.message}`;
    }
  }

  #setPrincipal(principal, signInError) {
    Object.assign(this, { principal, signInError, signOutError: null });
    this.dispatchEvent(new Event("change"));
  }
}
