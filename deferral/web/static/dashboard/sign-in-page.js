// The page that is shown while no principal is signed in.

import { h } from "./dom.js";
import { formatSentence } from "./format.js";
import { BRAND_LINK } from "./layout.js";

export function renderSignInPage(session) {
  const onsubmit = (event) => {
    event.preventDefault();
    session.signIn(new FormData(event.target).get("token"));
  };
  const tokenFields = [
    h(
      "p",
      null,
      "Open the link that the server printed, or paste a token from ",
      h("code", null, "deferral token NAME"),
      ".",
    ),
    h(
      "label.field",
      null,
      "Token",
      h("input", { name: "token", type: "password", required: true, autocomplete: "off" }),
    ),
    h("button.primary", null, "Sign in"),
  ];
  return h(
    "main.centered",
    null,
    h(
      "form.card",
      { onsubmit },
      BRAND_LINK,
      h("h1", null, "Sign in"),
      session.signInError && h("p.critical", { role: "alert" }, formatSentence(session.signInError)),
      session.usesTokens
        ? tokenFields
        : h("p", null, "Sign in to the application that this page is part of."),
    ),
  );
}
