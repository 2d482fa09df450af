// Whether a text reports trouble or seeks advice, which is when a lesson is likely to be wanted. A lesson and the trouble
// that it cures often share few words, and are then no nearer than a piece of small talk is to some lesson by chance.
// The text is compared with examples of both kinds, so this works with any embedding model.

const TROUBLE = [
  'Something keeps failing and we cannot work out why.',
  'It used to work, and it broke after our last change.',
  'This has become far too slow, and users are complaining.',
  'The results are wrong some of the time.',
  'We lost data and nobody noticed until later.',
  'Is it safe to do this in production?',
  'What should we watch out for before we go ahead?',
  'How do we stop this mistake from happening again?',
  'Our team keeps running into the same problem.',
  'A customer is unhappy, how should I handle it?',
  'The project is late and over budget.',
  'The service crashed with an error again.',
];
const CASUAL = [
  'Hi there, how is your day going?',
  'Thank you, that is all for now.',
  'Who was the first person to sail round the world?',
  'What is the largest city in Canada?',
  'In which year did that war end?',
  'Write a funny song about my goldfish.',
  'Suggest a film, a book or some music.',
  'What shall I cook for dinner tonight?',
  'Where should I travel on holiday?',
  'Who won the game last night?',
  'Explain how stars and atoms work.',
  'What is twelve divided by four?',
  'What does this word mean, and how do you say it in French?',
  'What is the difference between these two things?',
  'Write a short program that prints a list of numbers.',
  'Draw a picture with nice colours.',
];

export const EXAMPLES = [...TROUBLE, ...CASUAL];

const NEAREST = 3;

const meanOfNearest = (similarities: number[]): number =>
  similarities
    .sort((a, b) => b - a)
    .slice(0, NEAREST)
    .reduce((sum, one) => sum + one) / NEAREST;

/** Takes a text's similarity to each of `EXAMPLES`. It gives about 0.1 for trouble, and -0.1 for a casual question. */
export const troubleFrom = (similarities: number[]): number =>
  meanOfNearest(similarities.slice(0, TROUBLE.length)) - meanOfNearest(similarities.slice(TROUBLE.length));
