// The dashboard imports this file, so it loads nothing else.

/** Matches the reactions that mark a pattern, and gives its number, if there is one, and the mark. */
export const MARK_REACTION = /^(?:👍|👎|\uFE0F|\s)*(?:#?(\d)\s*)?(helped|misled)\s*$/iu;
