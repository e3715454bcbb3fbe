// Web Storage access that tolerates a browser with storage disabled or full.
// `storageName` is "localStorage" or "sessionStorage"; reading either property can throw.

export function readStoredValue(storageName, key) {
  try {
    return window[storageName].getItem(key);
  } catch {
    return null;
  }
}

export function writeStoredValue(storageName, key, value) {
  try {
    window[storageName].setItem(key, value);
  } catch {
    // The value is lost at the next page load.
  }
}
