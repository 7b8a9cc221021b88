import { eachStore } from '../support/stores.ts';
import { storeContract } from './contract.ts';
import { inboxContract } from './inbox-contract.ts';
import { notifierContract } from './notifier-contract.ts';

eachStore('the store contract', storeContract);
eachStore('the inbox', inboxContract);
eachStore('the notifier', notifierContract);
