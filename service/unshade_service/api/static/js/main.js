// Creates the editor's parts and connects them.

import { Api } from "./server/api.js";
import { JobRunner } from "./server/jobs.js";
import { listSources } from "./server/requests.js";
import { Session } from "./state/session.js";
import { FileRepository } from "./state/storage.js";
import { Store } from "./state/store.js";
import { promptForKey } from "./ui/dialogs.js";
import { bindDownloadDialog } from "./ui/download.js";
import { bindEditList } from "./ui/edit-list.js";
import { showExamples } from "./ui/examples.js";
import { bindHeader } from "./ui/header.js";
import { Notices } from "./ui/notices.js";
import { FileOpener } from "./ui/opener.js";
import { bindPanel } from "./ui/panel.js";
import { Previews } from "./viewer/previews.js";
import { bindViewer } from "./viewer/viewer.js";
import { Viewport } from "./viewer/viewport.js";

const notices = new Notices();
let hasReportedStorageError = false;

function reportStorageError() {
  if (hasReportedStorageError) return;
  hasReportedStorageError = true;
  notices.showError("storage", "This browser cannot save your work, so a reload will lose it.");
}

const api = new Api(promptForKey);
const store = new Store((message) => notices.showError("limit", message));
const files = new FileRepository(reportStorageError);
const jobs = new JobRunner({ api, files, notices, onChange: () => session.scheduleSave() });
const session = new Session({ store, jobs, onError: reportStorageError });
const opener = new FileOpener({ store, files, jobs, notices });
const app = { api, store, files, jobs, session, notices, opener, viewport: new Viewport() };

bindHeader(app);
bindPanel(app);
bindEditList(app);
bindViewer(app);
bindDownloadDialog(app);
new Previews(app);
store.subscribe(() => {
  const { project, pendingPhoto } = store;
  const pending = pendingPhoto ? [{ fileId: pendingPhoto.fileId, strokes: [] }] : [];
  jobs.retainSources([...(project ? listSources(project) : []), ...pending]);
});

// A failure of either shows with the first photo.
api.authenticate().catch(() => {});
showExamples(opener).catch(() => {});

await session.load();
store.notify();
if (store.pendingPhoto) opener.openPhoto(store.pendingPhoto);
