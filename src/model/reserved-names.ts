/** The folder below `destPrefix` that `reportPush` writes to. */
export const PUSHED_REPORTS = 'aliyun_import_report';
