// What recipe/scripts.cjs puts in place of these names.
declare const VERSION: string;
declare const MODULE_NAME: string;
declare const MODULE_INTEGRITY: string;
declare const PAGE_SCRIPT: string;
declare const BOOT_PAGE: string;
