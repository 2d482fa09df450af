import { BROADCAST, SYSTEM } from './ids.ts';
import type { Message } from './model.ts';
import type { Metadata } from './schemas/metadata.ts';

/**
 * The metadata that holds a message's consciousness fields. The bot's announcement of a transition that an instance has
 * declared keeps that instance's under a key.
 */
export const reportIn = ({ sender_id, channel_id, metadata }: Message): Metadata =>
  (sender_id === SYSTEM && channel_id === BROADCAST ? (metadata.reported as Metadata | undefined) : null) ??
  metadata;
