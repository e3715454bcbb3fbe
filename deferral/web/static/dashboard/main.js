// The dashboard's entry point.

import { App } from "./app.js";
import { handleShortcut } from "./shortcuts.js";
import { restoreTheme } from "./theme.js";

restoreTheme();
addEventListener("keydown", handleShortcut);
new App(document.getElementById("app")).start();
