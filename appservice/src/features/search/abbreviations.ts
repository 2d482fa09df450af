// A small model knows few abbreviations, and words alone know none. These are the usual ones of software work.

const LIST = `
  2fa two-factor authentication, a11y accessibility, acl access control list, auth authentication,
  cert certificate, ci continuous integration, cli command line, config configuration, cpu processor,
  db database, deps dependencies, dm direct message, dns domain name system, docs documentation,
  dos denial of service, e2e end to end, env environment, eod end of day, eol end of life,
  eta estimated time of arrival, gc garbage collection, gpu graphics card, i18n internationalization,
  js javascript, k8s kubernetes, lb load balancer, llm large language model, mfa multi-factor authentication,
  ml machine learning, npe null pointer exception, oom out of memory, ooo out of office, os operating system,
  perf performance, pg postgresql, pii personal data, pr pull request, prod production, pto paid time off,
  qa quality assurance, rca root cause analysis, regex regular expression, repo repository,
  segfault segmentation fault, sla service level agreement, sso single sign-on, ts typescript,
  ttl time to live, tz time zone, ui user interface, ux user experience, vm virtual machine,
  wal write-ahead log, wip work in progress, xss cross-site scripting`;

export const ABBREVIATIONS = new Map(
  LIST.split(',').map((entry) => {
    const [short = '', ...long] = entry.trim().split(' ');
    return [short, long.join(' ')];
  }),
);

/** Adds to each abbreviation what it stands for. A file's extension and a part of a path are left alone. */
export const spelledOut = (text: string): string =>
  text.replace(/(?<![\p{L}\p{N}./_-])[a-z0-9]{2,8}(?![\p{L}\p{N}/_])/giu, (word) => {
    const long = ABBREVIATIONS.get(word.toLowerCase());
    return long === undefined ? word : `${word} (${long})`;
  });
