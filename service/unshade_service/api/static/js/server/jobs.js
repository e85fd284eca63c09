// Runs requests, and keeps the decompositions that they build on available on the server.

import { rejectOnAbort } from "./api.js";
import { buildDecompositionRequest } from "./requests.js";

const EXPIRED_CODES = ["job_expired", "job_not_found", "file_not_found", "source_unusable"];
const STAGE_LABELS = {
  queued: "Waiting for the server…",
  busy: "The server is busy. Trying again…",
};

const getSourceKey = ({ fileId, strokes }) => JSON.stringify([fileId, strokes]);

export class JobRunner {
  #api;
  #files;
  #notices;
  #onChange;
  /** Source key → `{id, width, height}` of a finished decomposition. */
  #finished = new Map();
  /** Source key → `{promise, cancel}` of a running decomposition. */
  #running = new Map();
  /** Requests whose sources must outlive changes to the project. */
  #pinned = new Set();

  constructor({ api, files, notices, onChange }) {
    this.#api = api;
    this.#files = files;
    this.#notices = notices;
    this.#onChange = onChange;
  }

  serialise() {
    return [...this.#finished];
  }

  restore(entries) {
    this.#finished = new Map([...this.#finished, ...entries]);
  }

  /** Cancels or deletes every decomposition but those of `sources`, to free the key's quota. */
  retainSources(sources) {
    const pinnedSources = [...this.#pinned].flatMap((request) => Object.values(request.sources));
    const keys = new Set([...sources, ...pinnedSources].map(getSourceKey));
    for (const [key, { cancel }] of this.#running) if (!keys.has(key)) cancel();
    for (const key of this.#finished.keys()) if (!keys.has(key)) this.#deleteDecomposition(key);
  }

  /** Resolves to `{id, width, height}`. Concurrent callers share one job, which outlives them. */
  async decompose(source) {
    const key = getSourceKey(source);
    if (this.#finished.has(key)) return this.#finished.get(key);
    if (!this.#running.has(key)) {
      const task = this.#notices.startTask("Uploading…");
      const cancel = () => {
        this.#running.delete(key);
        task.cancel();
      };
      const promise = this.#runDecomposition(source, task).finally(() => {
        if (this.#running.get(key)?.promise === promise) this.#running.delete(key);
        task.finish();
      });
      this.#running.set(key, { promise, cancel });
    }
    return this.#running.get(key).promise;
  }

  /**
   * Runs `request` as an ephemeral job and resolves to `{blob, result}`. If a source has expired
   * on the server, its photo is uploaded again.
   */
  async fetchOutput(request, signal) {
    const usedJobIds = new Set();
    try {
      return await this.#runRequest(request, signal, usedJobIds);
    } catch (error) {
      if (!EXPIRED_CODES.includes(error.code)) throw error;
      for (const [key, { id }] of this.#finished) {
        if (usedJobIds.has(id)) this.#deleteDecomposition(key);
      }
      return this.#runRequest(request, signal, usedJobIds);
    }
  }

  /** Like `fetchOutput`, but `retainSources` keeps the request's sources until it has ended. */
  fetchPinnedOutput(request, signal) {
    this.#pinned.add(request);
    return this.fetchOutput(request, signal).finally(() => this.#pinned.delete(request));
  }

  async #runRequest(request, signal, usedJobIds) {
    const fields = { ...request.fields, ...(await this.#loadUploads(request)), ephemeral: true };
    for (const [name, source] of Object.entries(request.sources)) {
      fields[name] = (await rejectOnAbort(this.decompose(source), signal)).id;
      usedJobIds.add(fields[name]);
    }
    const job = await this.#api.runJob(request.path, fields, { signal });
    try {
      return {
        blob: await this.#api.fetchFile(job.id, request.fileName, signal),
        result: job.result,
      };
    } finally {
      this.#api.deleteJob(job.id);
    }
  }

  async #runDecomposition(source, task) {
    const request = buildDecompositionRequest(source);
    const uploads = await this.#loadUploads(request);
    const { name } = uploads.image;
    task.update(`Uploading ${name}…`);
    await this.#api.authenticate(task.signal);
    const onProgress = ({ stage, fraction }) =>
      task.update(STAGE_LABELS[stage] ?? `Analysing ${name}…`, fraction);
    const fields = { ...request.fields, ...uploads };
    const job = await this.#api.runJob(request.path, fields, { signal: task.signal, onProgress });
    const decomposition = { id: job.id, width: job.result.width, height: job.result.height };
    this.#finished.set(getSourceKey(source), decomposition);
    this.#onChange();
    return decomposition;
  }

  async #loadUploads({ uploads }) {
    const loadEntry = async ([name, fileId]) => [name, await this.#files.load(fileId)];
    return Object.fromEntries(await Promise.all(Object.entries(uploads).map(loadEntry)));
  }

  #deleteDecomposition(key) {
    this.#api.deleteJob(this.#finished.get(key).id);
    this.#finished.delete(key);
  }
}
