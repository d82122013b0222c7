// The sections that show one tenant's resources. An operator sees those of the tenant in force.

import { assignmentsPage } from "./pages/assignments.js";
import { auditPage } from "./pages/audit.js";
import { auditsPage } from "./pages/audits.js";
import { clusteringPage } from "./pages/clustering.js";
import { corporaPage } from "./pages/corpora.js";
import { corpusPage } from "./pages/corpus.js";
import { imagesPage } from "./pages/images.js";
import { jobPage, jobsPage } from "./pages/job.js";
import { profilePage, profilesPage } from "./pages/profiles.js";
import { publishPage } from "./pages/publish.js";
import { scheduleSetPage } from "./pages/schedule-set.js";
import { scheduleSetsPage } from "./pages/schedule-sets.js";
import { servicePage } from "./pages/service.js";
import { deployPage } from "./pages/service-history.js";
import { settingsPage } from "./pages/service-settings.js";
import { servicesPage } from "./pages/services.js";
import { storagePage } from "./pages/storage.js";
import { comparisonPage, studiesPage } from "./pages/studies.js";

const OF_TENANT = { roles: ["operator", "tenant", "deploy"], ofTenant: true };

/** @type {Section[]} */
export const TENANT_SECTIONS = [
  {
    name: "Services",
    home: "services",
    ...OF_TENANT,
    tabs: { "Your services": "services", Images: "images", Storage: "storage", Jobs: "jobs" },
    barred: { images: "deploy" },
    pages: {
      services: servicesPage,
      publish: publishPage,
      "services/ID": servicePage,
      "settings/ID": settingsPage,
      "deploys/ID": deployPage,
      images: imagesPage,
      storage: storagePage,
      jobs: jobsPage,
      "jobs/ID": jobPage,
    },
  },
  {
    name: "Corpora",
    home: "corpora",
    ...OF_TENANT,
    tabs: {
      "Size lists": "corpora",
      "Schedule sets": "schedule-sets",
      Profiles: "profiles",
      Curves: "studies",
    },
    pages: {
      corpora: corporaPage,
      "corpora/ID": corpusPage,
      "clusterings/ID": clusteringPage,
      "assignments/ID": assignmentsPage,
      "schedule-sets": scheduleSetsPage,
      "schedule-sets/ID": scheduleSetPage,
      profiles: profilesPage,
      "profiles/ID": profilePage,
      studies: studiesPage,
      "comparisons/ID": comparisonPage,
    },
  },
  {
    name: "Audits",
    home: "audits",
    ...OF_TENANT,
    pages: { audits: auditsPage, "audits/ID": auditPage },
  },
];
