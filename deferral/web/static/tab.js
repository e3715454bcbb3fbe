// This tab's id. It survives a reload, and differs from that of every other open tab.

import { generateId } from "./random-id.js";
import { readStoredValue, writeStoredValue } from "./storage.js";

const STORAGE_KEY = "deferral.tab";

class Tab extends EventTarget {
  id = readStoredValue("sessionStorage", STORAGE_KEY) ?? generateId();
  #creationOrder = `${Date.now()}.${generateId()}`;
  #channel = new BroadcastChannel(STORAGE_KEY);

  constructor() {
    super();
    writeStoredValue("sessionStorage", STORAGE_KEY, this.id);
    // A duplicated tab inherits the original's storage. Of two tabs with one id, the newer replaces its id.
    this.#channel.onmessage = ({ data }) => {
      if (data.id !== this.id) return;
      if (data.creationOrder < this.#creationOrder) this.#replaceId();
      else this.#broadcastId();
    };
    this.#broadcastId();
  }

  #broadcastId() {
    this.#channel.postMessage({ id: this.id, creationOrder: this.#creationOrder });
  }

  #replaceId() {
    this.id = generateId();
    writeStoredValue("sessionStorage", STORAGE_KEY, this.id);
    this.dispatchEvent(new Event("idchange"));
  }
}

export const tab = new Tab();
