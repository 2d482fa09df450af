/** Outlines on a grid of 24. */
const PATHS = {
  talk: 'M4 5h16v11H10l-4 4v-4H4z',
  waiting: 'M4 13l2.5-8h11l2.5 8v6H4zM4 13h5l1 2.5h4l1-2.5h5',
  agents: 'M5 8h14v11H5zM12 8V4M9.5 12.5v2M14.5 12.5v2M2 12v3M22 12v3',
  tasks: 'M4 7l2 2 3-4M4 16l2 2 3-4M13 7.5h7M13 16.5h7',
  schedules: 'M4 12a8 8 0 1 0 16 0 8 8 0 1 0-16 0M12 7.5V12l3 2',
  library: 'M12 7c-2-2-5-2-8-2v13c3 0 6 0 8 2 2-2 5-2 8-2V5c-3 0-6 0-8 2v13',
  search: 'M4 10.5a6.5 6.5 0 1 0 13 0 6.5 6.5 0 1 0-13 0M15.5 15.5L20 20',
  replay: 'M8 5l11 7-11 7z',
  plots: 'M4 4v16h16M8 15l4-5 3 3 5-6',
  webhooks: 'M9 3v5M15 3v5M6 8h12v3a6 6 0 0 1-12 0zM12 17v4',
  account: 'M8 8a4 4 0 1 0 8 0 4 4 0 1 0-8 0M5 20c1-6 13-6 14 0',
  more: 'M4 7h16M4 12h16M4 17h16',
  options: 'M5 11.5v1h1v-1zM11.5 11.5v1h1v-1zM18 11.5v1h1v-1z',
};

export type IconName = keyof typeof PATHS;

/** Without a label it is decoration. */
export const Icon = ({ name, label }: { name: IconName; label?: string }) => (
  <svg class="icon" viewBox="0 0 24 24" role={label ? 'img' : undefined} aria-hidden={!label}>
    {label && <title>{label}</title>}
    <path d={PATHS[name]} />
  </svg>
);
