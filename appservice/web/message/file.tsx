// A file's route needs the person's token, so the page fetches the bytes and hands them to the browser.
import { useEffect, useRef, useState } from 'preact/hooks';
import type { Attachment as File } from '../../src/domain/schemas/metadata.ts';
import { messageOf } from '../data/api.ts';
import { useCommons } from '../data/commons.ts';
import { Action } from '../ui/parts.tsx';
import { Text } from '../ui/text.tsx';

interface Props {
  messageId: string;
  file: Omit<File, 'mxc'> & Partial<File>;
}

/** A blob has the page's origin, so only types that can hold no script keep their type. */
const IMAGE = /^image\/(png|jpeg|gif|webp|avif)$/;
const LARGEST_IMAGE_BYTES = 20_000_000;
const IMAGE_HEIGHT_PX = 240;

const addressOf = (bytes: Blob, type = 'application/octet-stream'): string =>
  URL.createObjectURL(new Blob([bytes], { type }));

function sizeOf(bytes: number): string {
  if (bytes < 1000) return `${bytes} B`;
  return bytes < 1e6 ? `${Math.round(bytes / 1e3)} kB` : `${(bytes / 1e6).toFixed(1)} MB`;
}

/** It has its height from the start, so nothing moves when it loads. That happens once it is in view. */
function Picture({ messageId, file }: Props) {
  const { api } = useCommons();
  const frame = useRef<HTMLDivElement>(null);
  const [address, setAddress] = useState<string>();
  const [failure, setFailure] = useState<string>();
  useEffect(() => {
    const leaving = new AbortController();
    const observer = new IntersectionObserver((entries) => {
      if (!entries.some(({ isIntersecting }) => isIntersecting)) return;
      observer.disconnect();
      api.file(messageId, leaving.signal).then(
        (bytes) => {
          setAddress(addressOf(bytes, file.mime_type));
        },
        (error: unknown) => {
          setFailure(messageOf(error));
        },
      );
    });
    if (frame.current) observer.observe(frame.current);
    return () => {
      observer.disconnect();
      leaving.abort();
    };
  }, []);
  useEffect(
    () => () => {
      if (address) URL.revokeObjectURL(address);
    },
    [address],
  );
  return (
    <div
      class="picture"
      ref={frame}
      style={{ height: `${Math.min(file.height ?? Infinity, IMAGE_HEIGHT_PX)}px` }}
    >
      {failure !== undefined ? (
        <p class="quiet">The image cannot be shown. {failure}</p>
      ) : (
        address && (
          <img
            src={address}
            alt={file.name}
            onError={() => {
              setFailure('Its file is damaged.');
            }}
          />
        )
      )}
    </div>
  );
}

export function Attachment({ messageId, file }: Props) {
  const { api } = useCommons();
  async function download() {
    const href = addressOf(await api.file(messageId));
    Object.assign(document.createElement('a'), { href, download: file.name }).click();
    // The browser reads the blob after the click has returned.
    setTimeout(() => {
      URL.revokeObjectURL(href);
    }, 60_000);
  }
  return (
    <>
      {IMAGE.test(file.mime_type) && (file.size ?? 0) <= LARGEST_IMAGE_BYTES && (
        <Picture key={file.mxc} messageId={messageId} file={file} />
      )}
      <div class="row">
        <Action class="file" run={download}>
          Download{' '}
          <bdi>
            <Text of={file.name} />
          </bdi>{' '}
          {file.size !== null && <span class="quiet">{sizeOf(file.size)}</span>}
        </Action>
      </div>
    </>
  );
}
