// A Vulkan driver that forwards to the one named by REAL_DRIVER, and fails when told to.
// It fails for one open device at a time, and needs none of Vulkan's headers.

#include <dlfcn.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { OUT_OF_DEVICE_MEMORY = -2, INITIALIZATION_FAILED = -3, DEVICE_LOST = -4 };

// The test reads and writes these. A countdown acts when it reaches zero.
_Atomic int64_t refuse_submission;  // countdown: the submission itself reports the loss
_Atomic int64_t lose_submission;    // countdown: it is accepted, and the waits report the loss
_Atomic int64_t skip_submission;    // countdown: it succeeds with no work done, as on Metal
_Atomic int64_t refuse_openings;    // so many devices cannot be created
_Atomic int64_t fatal_groups;       // a dispatch of so many workgroups loses the device
_Atomic int64_t memory_left = INT64_MAX / 2;
_Atomic int64_t dawdle;             // opening and each step of closing take so many microseconds more
_Atomic int64_t losses, open_devices;
_Atomic int64_t overlaps;           // how often one of those began during another

typedef void *Handle;
typedef struct {
    int32_t type;
    const void *next;
    uint32_t wait_count;
    const void *waits, *stages;
    uint32_t command_count;
    const void *commands;
    uint32_t signal_count;
    const void *signals;
} SubmitInfo;
typedef struct {
    int32_t type;
    const void *next;
    uint64_t size;
} AllocateInfo;

static pthread_mutex_t queue_lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic int has_fatal_dispatch;

// The loader puts one pointer at the start of a device and of its queues.
enum { SLOTS = 4096 };
static _Atomic Handle lost[SLOTS];
static struct { Handle memory; uint64_t size; } allocations[SLOTS];

static int is_lost(Handle handle) {
    for (int slot = 0; slot < losses; slot++)
        if (lost[slot] == *(Handle *)handle) return 1;
    return 0;
}

static int is_due(_Atomic int64_t *countdown) { return *countdown > 0 && --*countdown == 0; }

static void note_opening_or_closing(void) {
    static _Atomic int inside;
    overlaps += inside++ > 0;
    usleep(dawdle);
    inside--;
}

#define FORWARDED(result, name, ...) \
    static result (*real_##name)(__VA_ARGS__); \
    static result name(__VA_ARGS__)

// wgpu calls it only to close a device.
FORWARDED(int, vkQueueWaitIdle, Handle queue) {
    note_opening_or_closing();
    return is_lost(queue) ? DEVICE_LOST : real_vkQueueWaitIdle(queue);
}

FORWARDED(int, vkDeviceWaitIdle, Handle device) {
    return is_lost(device) ? DEVICE_LOST : real_vkDeviceWaitIdle(device);
}

FORWARDED(int, vkWaitSemaphores, Handle device, const void *info, uint64_t timeout) {
    return is_lost(device) ? DEVICE_LOST : real_vkWaitSemaphores(device, info, timeout);
}

FORWARDED(int, vkGetSemaphoreCounterValue, Handle device, Handle semaphore, uint64_t *value) {
    return is_lost(device) ? DEVICE_LOST : real_vkGetSemaphoreCounterValue(device, semaphore, value);
}

FORWARDED(int, vkQueueSubmit, Handle queue, uint32_t count, const SubmitInfo *infos, Handle fence) {
    int status = DEVICE_LOST;
    pthread_mutex_lock(&queue_lock);
    if (!is_lost(queue)) {
        int is_refused = is_due(&refuse_submission);
        if (is_refused | is_due(&lose_submission) | has_fatal_dispatch) {
            // The real device must be done with its memory before that is freed.
            real_vkQueueWaitIdle(queue);
            has_fatal_dispatch = 0;
            lost[losses] = *(Handle *)queue;
            losses++;
            status = is_refused ? DEVICE_LOST : 0;
        } else if (is_due(&skip_submission)) {
            SubmitInfo empty = *infos;
            empty.command_count = 0;
            status = real_vkQueueSubmit(queue, 1, &empty, fence);
        } else {
            status = real_vkQueueSubmit(queue, count, infos, fence);
        }
    }
    pthread_mutex_unlock(&queue_lock);
    return status;
}

FORWARDED(void, vkCmdDispatch, Handle commands, uint32_t x, uint32_t y, uint32_t z) {
    if (x == fatal_groups) has_fatal_dispatch = 1;
    real_vkCmdDispatch(commands, x, y, z);
}

FORWARDED(int, vkAllocateMemory, Handle device, const AllocateInfo *info, const void *callbacks, Handle *memory) {
    int status = OUT_OF_DEVICE_MEMORY, slot = 0;
    pthread_mutex_lock(&queue_lock);
    while (slot < SLOTS && allocations[slot].memory) slot++;
    if (slot < SLOTS && (int64_t)info->size <= memory_left &&
        (status = real_vkAllocateMemory(device, info, callbacks, memory)) == 0) {
        allocations[slot].memory = *memory;
        memory_left -= allocations[slot].size = info->size;
    }
    pthread_mutex_unlock(&queue_lock);
    return status;
}

FORWARDED(void, vkFreeMemory, Handle device, Handle memory, const void *callbacks) {
    pthread_mutex_lock(&queue_lock);
    for (int slot = 0; memory && slot < SLOTS; slot++) {
        if (allocations[slot].memory == memory) {
            allocations[slot].memory = NULL;
            memory_left += allocations[slot].size;
        }
    }
    pthread_mutex_unlock(&queue_lock);
    real_vkFreeMemory(device, memory, callbacks);
}

FORWARDED(int, vkCreateDevice, Handle card, const void *info, const void *callbacks, Handle *device) {
    if (refuse_openings > 0) return refuse_openings--, INITIALIZATION_FAILED;
    note_opening_or_closing();
    int status = real_vkCreateDevice(card, info, callbacks, device);
    open_devices += status == 0;
    return status;
}

FORWARDED(void, vkDestroyDevice, Handle device, const void *callbacks) {
    note_opening_or_closing();
    for (int slot = 0; slot < losses; slot++)
        if (lost[slot] == *(Handle *)device) lost[slot] = NULL;
    open_devices--;
    real_vkDestroyDevice(device, callbacks);
}

static void *wrap(const char *name, void *real);

FORWARDED(void *, vkGetDeviceProcAddr, Handle device, const char *name) {
    return wrap(name, real_vkGetDeviceProcAddr(device, name));
}

static void *wrap(const char *name, void *real) {
#define WRAP(function) \
    if (real && !strcmp(name, #function)) return real_##function = real, (void *)function;
    WRAP(vkQueueWaitIdle) WRAP(vkDeviceWaitIdle) WRAP(vkWaitSemaphores) WRAP(vkGetSemaphoreCounterValue)
    WRAP(vkQueueSubmit) WRAP(vkCmdDispatch) WRAP(vkAllocateMemory) WRAP(vkFreeMemory)
    WRAP(vkCreateDevice) WRAP(vkDestroyDevice) WRAP(vkGetDeviceProcAddr)
    return real;
}

static void *real_symbol(const char *name) {
    return dlsym(dlopen(getenv("REAL_DRIVER"), RTLD_NOW), name);
}

int vk_icdNegotiateLoaderICDInterfaceVersion(uint32_t *version) {
    // From version 7 on, the loader may fetch this function from the real driver.
    if (*version > 5) *version = 5;
    return ((int (*)(uint32_t *))real_symbol(__func__))(version);
}

// A loader finds the functions that are newer than itself only through this.
void *vk_icdGetPhysicalDeviceProcAddr(Handle instance, const char *name) {
    void *(*real)(Handle, const char *) = real_symbol(__func__);
    return real ? real(instance, name) : NULL;
}

void *vk_icdGetInstanceProcAddr(Handle instance, const char *name) {
    return wrap(name, ((void *(*)(Handle, const char *))real_symbol(__func__))(instance, name));
}
