// Persistence in IndexedDB. Each tab saves its own session; files are stored once, by id.

import { createId, fetchStaticFile } from "../utils.js";

const DATABASE_NAME = "unshade";
const DATABASE_VERSION = 1;
const SESSION_ID_NAME = "unshade-session";
const SESSION_TTL_MS = 7 * 24 * 3600 * 1000;
const MAX_SESSIONS = 8;
const STATIC_PREFIX = "static:";

let connection = null;

function openDatabase() {
  return new Promise((resolve, reject) => {
    const request = indexedDB.open(DATABASE_NAME, DATABASE_VERSION);
    request.onupgradeneeded = () => {
      request.result.createObjectStore("sessions", { keyPath: "id" });
      request.result.createObjectStore("files");
    };
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });
}

/** Resolves to the result of `createRequest(objectStore)` once its transaction has committed. */
async function runTransaction(storeName, mode, createRequest) {
  const transaction = (await (connection ??= openDatabase())).transaction(storeName, mode);
  const request = createRequest(transaction.objectStore(storeName));
  transaction.commit(); // An automatic commit would be lost if the page unloaded first.
  return new Promise((resolve, reject) => {
    transaction.oncomplete = () => resolve(request.result);
    transaction.onabort = () => reject(transaction.error);
  });
}

/** Returns the file id of a bundled example or swatch, given its path under `static/`. */
export const getStaticFileId = (path) => STATIC_PREFIX + path;

/** The photos and swatches of a session. A file id ends with "/" and the file's name. */
export class FileRepository {
  #cache = new Map();
  #onError;

  /** `onError(error)` is called if a file cannot be stored. It stays usable until a reload. */
  constructor(onError) {
    this.#onError = onError;
  }

  /** Returns the id of a new file. */
  add(file) {
    const fileId = `${createId()}/${file.name}`;
    // A chosen File becomes unreadable when it changes on disk, so its bytes are copied.
    const copy = file.arrayBuffer().then((bytes) => new File([bytes], file.name));
    this.#cache.set(fileId, copy);
    const storeFile = (value) => runTransaction("files", "readwrite", (s) => s.put(value, fileId));
    copy.then((value) => storeFile(value).catch(this.#onError)).catch(() => {});
    return fileId;
  }

  async load(fileId) {
    if (this.#cache.has(fileId)) return this.#cache.get(fileId);
    const path = this.getStaticPath(fileId);
    const file = await (path
      ? fetchStaticFile(path)
      : runTransaction("files", "readonly", (store) => store.get(fileId)));
    if (!file) throw new Error(`The browser no longer has ${this.getName(fileId)}. Open it again.`);
    this.#cache.set(fileId, file);
    return file;
  }

  getName(fileId) {
    return fileId.slice(fileId.lastIndexOf("/") + 1);
  }

  /** Returns the path under `static/` of a bundled file, or null. */
  getStaticPath(fileId) {
    return fileId.startsWith(STATIC_PREFIX) ? fileId.slice(STATIC_PREFIX.length) : null;
  }
}

export class SessionRepository {
  #id = sessionStorage.getItem(SESSION_ID_NAME) ?? createId();

  constructor() {
    sessionStorage.setItem(SESSION_ID_NAME, this.#id);
  }

  /** Resolves to `{own, others}`: this tab's session, if any, and the others, newest first. */
  async loadAll() {
    const sessions = await runTransaction("sessions", "readonly", (store) => store.getAll());
    sessions.sort((first, second) => second.savedAt - first.savedAt);
    const own = sessions.find(({ id }) => id === this.#id);
    return { own, others: sessions.filter((session) => session !== own) };
  }

  /** `session.fileIds` lists the files that `collectGarbage` must keep. */
  save(session) {
    const record = { ...session, id: this.#id, savedAt: Date.now() };
    return runTransaction("sessions", "readwrite", (store) => store.put(record));
  }

  delete(id = this.#id) {
    return runTransaction("sessions", "readwrite", (store) => store.delete(id));
  }

  /** Deletes other tabs' expired and surplus sessions, then the files that no session uses. */
  async collectGarbage() {
    const fileIds = await runTransaction("files", "readonly", (store) => store.getAllKeys());
    const { own, others } = await this.loadAll();
    const isCurrent = ({ savedAt }) => Date.now() - savedAt < SESSION_TTL_MS;
    const kept = others.filter(isCurrent).slice(0, MAX_SESSIONS);
    for (const session of others) if (!kept.includes(session)) await this.delete(session.id);
    const usedIds = new Set([own, ...kept].flatMap((session) => session?.fileIds ?? []));
    for (const fileId of fileIds.filter((id) => !usedIds.has(id))) {
      await runTransaction("files", "readwrite", (store) => store.delete(fileId));
    }
  }
}
