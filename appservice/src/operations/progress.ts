/** Told what a long job is at, and how far it is with that. It may be called very often. */
export type Progress = (doing: string, done?: number, total?: number) => void;
