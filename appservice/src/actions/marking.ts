import { CommonsError } from '../domain/errors.ts';
import { type InstanceId, isVirtual } from '../domain/ids.ts';
import { operatorOf } from '../ledger/lookups.ts';
import { updateInstance } from '../store/instances.ts';
import { channelsOf, getMember } from '../store/members.ts';
import { type Call, perform } from './call.ts';

/** The operator says whether a Matrix account is a bot or a person, whatever it sends. */
export const markAccount = (call: Call, instance_id: InstanceId, isBot: boolean) =>
  perform(call, async (tx) => {
    if (call.by !== (await operatorOf(tx)))
      throw new CommonsError('forbidden', 'Only the operator can mark an account as a bot or a person.');
    if (isVirtual(instance_id) || instance_id === call.by)
      throw new CommonsError(
        'conflict',
        "Only someone else's Matrix account can be marked, and no agent of this Commons.",
      );
    await updateInstance(tx.db, instance_id, {
      instance_type: isBot ? 'agent' : 'human',
      type_is_marked: true,
    });
    // The votes that it has cast are counted again.
    for (const channelId of await channelsOf(tx.db, instance_id)) {
      const member = await getMember(tx.db, channelId, instance_id);
      if (member) await tx.callHooks('memberChanged', member);
    }
    return { instance_id };
  });
