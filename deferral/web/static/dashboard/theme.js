// The light or dark theme. It follows the system's until the user selects one.

import { readStoredValue, writeStoredValue } from "../storage.js";

const STORAGE_KEY = "deferral.theme";
const { dataset } = document.documentElement;

export function restoreTheme() {
  const theme = readStoredValue("localStorage", STORAGE_KEY);
  if (theme) dataset.theme = theme;
}

export function toggleTheme() {
  const isDark = dataset.theme
    ? dataset.theme === "dark"
    : matchMedia("(prefers-color-scheme: dark)").matches;
  dataset.theme = isDark ? "light" : "dark";
  writeStoredValue("localStorage", STORAGE_KEY, dataset.theme);
}
